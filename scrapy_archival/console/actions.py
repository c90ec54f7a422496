"""What a POST does. Each action returns a sentence that says what was done, or raises ArchiveError."""

from __future__ import annotations

from scrapy_archival.console.folder import JobFolder, Jobs
from scrapy_archival.console.lifecycle import ConsoleJob
from scrapy_archival.console.web import Call
from scrapy_archival.control.pulse import PAUSED
from scrapy_archival.control.remote import SITE_SETTINGS, Remote
from scrapy_archival.errors import ArchiveError
from scrapy_archival.reports.words import counted
from scrapy_archival.scope.seed_lines import SeedReader

_FAULTS_SHOWN = 5


def act_on_engine(call: Call, jobs: Jobs) -> str:
    match call.field("action"):
        case "create":
            profile = call.field("profile")
            like = jobs.find(profile)
            if profile and not like and not profile.startswith("Defaults"):  # Heritrix's name for having none
                raise ArchiveError(f"There is no profile {profile[:200]!r}.")
            return f"Created {jobs.create(call.field('createpath'), like).name}."
        case "add":
            path = jobs.path / (call.field("addpath") or call.field("path"))
            if path.parent != jobs.path or not jobs.find(path.name):
                raise ArchiveError(f"Only a job in {jobs.path} can be added. Move its folder there.")
            return ""
        case "rescan" | "gc":  # The folder is read for every request.
            return ""
    raise ArchiveError(f"The engine has no action {call.field('action')[:200]!r}. It has create, add and rescan.")


def copy_job(call: Call, jobs: Jobs, folder: JobFolder) -> JobFolder:
    as_profile = "on" in (call.field("asProfile"), call.field("as_profile"))
    return jobs.create(call.field("copyTo"), folder, as_profile=as_profile)


def act_on_job(call: Call, job: ConsoleJob) -> str:
    match call.field("action"):
        case "build":
            job.build()
            return "The settings and seeds are in order."
        case "launch":
            job.launch(call.field("checkpoint"), afresh=call.field("afresh") == "on")
            if job.has_failed:
                raise ArchiveError("The crawl stopped with an error. The job's log says why.")
            return "Launched, and paused until you unpause it." if job.state == PAUSED else "Launched."
        case "terminate":
            job.terminate()
            return "Stopped. The archive files are closed, and the crawl can be resumed."
        case "teardown":
            job.teardown()
            return "Torn down."
        case "pause" | "unpause" | "checkpoint" | "add-seeds" | "exclude" | "site" | "retire" | "revive":
            return _steer(call, job.steered())
    raise ArchiveError(f"A job has no action {call.field('action')[:200]!r}. See its availableActions.")


def _steer(call: Call, remote: Remote) -> str:
    match call.field("action"):
        case "pause":
            remote.pause()
            return "Paused. Downloads under way will finish."
        case "unpause":
            remote.unpause()
            return "Unpaused."
        case "checkpoint":
            return f"Took the checkpoint {remote.checkpoint(call.field('name'))}."
        case "add-seeds":
            count, left_out = remote.add_seeds(SeedReader(iter(call.field("seeds").splitlines()), False))
            faults = [f" Line {line.number} is left out: {line.reason}." for line in left_out[:_FAULTS_SHOWN]]
            return f"Added {counted(count, 'seed')}.{''.join(faults)}"
        case "exclude":
            remote.exclude(call.field("pattern"))
            return f"Excluded {call.field('pattern')}. What matches is being dropped from the queues."
        case "site":
            values = {name: call.field(name) for name in SITE_SETTINGS if call.field(name)}
            remote.change_site(call.field("site"), values)
            return f"Changed the settings for {call.field('site')}."
        case "retire":
            return f"Retired {remote.retire(call.field('host'))}. Its URLs stay queued."
        case _:
            return f"Revived {remote.revive(call.field('host'))}."
