"""What a crawl is asked for: seeds, rules, per-site settings and robots.txt."""

from scrapy_archival.scope.rules import Decision, build_capture_rule, build_rule, build_rules
from scrapy_archival.scope.sequence import TRAP_RULES, Scope

__all__ = ["TRAP_RULES", "Decision", "Scope", "build_capture_rule", "build_rule", "build_rules"]
