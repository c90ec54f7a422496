import random

import pytest

from scrapy_archival.console import beans, log_tail
from scrapy_archival.console.plan import ALLOWED, ARGUMENTS, read_settings
from scrapy_archival.errors import ArchiveError
from scrapy_archival.settings import setting_names

RULE = "org.archive.modules.deciderules"
CXML = f"""\ufeff<?xml version="1.0" encoding="UTF-8"?>
<beans xmlns="http://www.springframework.org/schema/beans">
 <import resource="more.xml"/>
 <bean id="simpleOverrides" class="org.springframework.beans.factory.config.PropertyOverrideConfigurer">
  <property name="properties"><value>
   # A comment
   metadata.description = Caf\\u00e9 \\
      sites
   scope.rules[2].maxHops=3
   crawlLimiter.maxBytesDownload: 1000
   nothing.atAll=1
  </value></property>
 </bean>
 <bean id="longerOverrides" class="org.springframework.beans.factory.config.PropertyOverrideConfigurer">
  <property name="properties"><props><prop key="seeds.textSource.value">
   # URLS HERE
   http://example.org/
   http://example.net/
  </prop></props></property>
 </bean>
 <bean id="metadata" class="org.archive.modules.CrawlMetadata">
  <property name="description" value="overridden"/>
  <property name="robotsPolicyName" value="ignore"/>
  <property name="audience" value="all"/>
 </bean>
 <bean id="scope" class="{RULE}.DecideRuleSequence"><property name="rules"><list>
  <bean class="{RULE}.RejectDecideRule"/>
  <bean class="{RULE}.surt.OnDomainsDecideRule"/>
  <bean class="{RULE}.TooManyHopsDecideRule"/>
  <bean class="{RULE}.surt.SurtPrefixedDecideRule">
   <property name="decision" value="REJECT"/>
   <property name="seedsAsSurtPrefixes" value="false"/>
   <property name="surtsSourceFile" value="negative.txt"/>
  </bean>
  <ref bean="patterns"/>
  <bean class="{RULE}.ScriptedDecideRule"><property name="scriptSource" value="x"/></bean>
 </list></property></bean>
 <bean id="patterns" class="{RULE}.MatchesListRegexDecideRule">
  <property name="decision" value="REJECT"/>
  <property name="regexList"><list><value>.*(?i)\\.iso</value><value>\\p{{Alpha}}</value></list></property>
 </bean>
 <bean id="arc" class="org.archive.modules.writer.ARCWriterProcessor"/>
 <bean id="polite" class="org.archive.spring.Sheet"><property name="map"><map>
  <entry key="disposition.minDelayMs" value="10000"/><entry key="disposition.forceRetire" value="true"/>
 </map></property></bean>
 <bean class="org.archive.crawler.spring.SurtPrefixesSheetAssociation">
  <property name="surtPrefixes"><list><value>http://(net,example,</value></list></property>
  <property name="targetSheetNames"><list><value>polite</value></list></property>
 </bean>
</beans>""".encode()


def read(data):
    return beans.read_beans(data, lambda name: {"negative.txt": "+http://(org,example,old,\n"}.get(name, ""))


def test_what_is_taken_from_a_cxml_and_what_is_named():
    plan = read(CXML)
    assert plan.settings == {
        "WARC_DESCRIPTION": "Café sites",
        "ROBOTSTXT_OBEY": False,
        "DEPTH_LIMIT": 3,
        "ARCHIVE_MAX_BYTES": 1000,
        "scope": "domain",
        "ARCHIVE_RULES": [{"reject": {"regex": [r"\A(?i:.*\.iso)\Z"]}, "name": "patterns"}],
        "ARCHIVE_WRITERS": "arc",
        "ARCHIVE_SITES": {"http://(net,example,": {"delay": 10}},
    }
    assert sorted(plan.seed_lines) == ["-http://(org,example,old,", "http://example.net/", "http://example.org/"]
    assert [warning.split(": ")[1].split(" is not")[0] for warning in plan.warnings] == [
        r"the pattern '\\p{Alpha}'",
        "disposition.forceRetire of the sheet polite",
        "metadata.audience",
        "ScriptedDecideRule",
        "the element <import>",
        "the override nothing.atAll",
    ]
    assert read(beans.EMPTY.encode()).warnings == []


def test_a_mangled_cxml_is_read_or_refused_in_words():
    chance, words = random.Random(1), CXML.split(b'"')
    for _ in range(500):
        mangled = list(words)
        for _ in range(3):
            mangled[chance.randrange(5, len(words), 2)] = chance.choice(words[5::2])
        try:
            read(b'"'.join(mangled))
        except ArchiveError as error:
            assert "\n" not in str(error)  # noqa: PT017


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"DOWNLOAD_DELY": 1}', "Did you mean DOWNLOAD_DELAY"),
        ('{"DOWNLOAD_DELAY": "soon"}', "give a number"),
        ('{"DOWNLOAD_DELAY": 1,}', "is not JSON"),
        ("[]", "one object"),
        ('{"scope": "world"}', "no scope 'world'"),
        ('{"exclude": ["("]}', "not a regular expression"),
        ('{"EXTENSIONS": {"a.b": 1}}', "no setting"),
        ('{"ARCHIVE_EXTRACTORS": {"a": "a.b"}}', "no setting"),
        ('{"ARCHIVE_COOKIES_FILE": "cookies.txt"}', "no setting"),
        ('{"seeds": "other.txt"}', "no setting"),
        ('{"WARC_PREFIX": "../up"}', "no slash"),
        ('{"ARCHIVE_RULES": ["a.b"]}', "is code"),
        ('{"ARCHIVE_RULES": "[\\"a.b\\"]"}', "is code"),
        ('{"ARCHIVE_FETCH_RULE": "a.b"}', "is code"),
        ('{"ARCHIVE_WRITER_RULES": {"warc": ["a.b"]}}', "is code"),
        ('{"ARCHIVE_EXTRACTOR_RULES": "{\\"html\\": \\"a.b\\"}"}', "JSON object"),
    ],
)
def test_settings_are_data(text, message):
    with pytest.raises(ArchiveError, match=message):
        read_settings(text.encode())


def test_settings_as_editors_save_them():
    assert read_settings('\ufeff{\r\n"DEPTH_LIMIT": 2, "USER_AGENT": null}\r\n'.encode()) == {
        "DEPTH_LIMIT": 2,
        "USER_AGENT": None,
    }


def test_every_allowed_setting_exists():
    assert set(ALLOWED) - {*ARGUMENTS, *setting_names()} == set()


@pytest.mark.parametrize("text", ["", "b", "AB", "abab"])
@pytest.mark.parametrize("ending", ["\n", ""])
def test_paging_back_through_a_log_finds_each_line_once(tmp_path, monkeypatch, text, ending):
    monkeypatch.setattr(log_tail, "_BLOCK", 32)
    monkeypatch.setattr(log_tail, "_SEARCHED_AT_ONCE", 100)
    chance = random.Random(2)
    lines = ["".join(chance.choices("abAB", k=chance.randrange(1, 20))) for _ in range(300)]
    (tmp_path / "log").write_text("\n".join(lines) + ending)
    found, rest = [], None
    while rest != 0:
        some, rest = log_tail.tail(tmp_path / "log", 3, text, rest)
        found += some
    assert found == [line for line in reversed(lines) if text.lower() in line.lower()]
