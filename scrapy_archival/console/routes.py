"""Which handler answers which path. Browsers and scripts use the same paths, and Accept tells them apart."""

from __future__ import annotations

import os
import secrets
import sqlite3

from scrapy_archival.console import actions, jobdir
from scrapy_archival.console.documents import REPORTS, document_reply, engine_document, job_document
from scrapy_archival.console.folder import JobFolder, Jobs, OutsideJobError
from scrapy_archival.console.lifecycle import ConsoleJob
from scrapy_archival.console.pages import TABS, assets, form, history, jobs_list
from scrapy_archival.console.pages.layout import Notice, error_page, job_page
from scrapy_archival.console.web import HTML, Call, RefusalError, Reply, file_link, link, see_other
from scrapy_archival.errors import ArchiveError
from scrapy_archival.recent import Recent
from scrapy_archival.reports.page import report_page
from scrapy_archival.reports.summary import Summary
from scrapy_archival.reports.text import text_reports

_NO_SCRIPTS = "This console runs no scripts and shows no beans. Use the job's actions, or scrapy-archival control."


class Console:
    def __init__(self, jobs: Jobs) -> None:
        self._jobs = jobs
        # A redirect carries only a key, so that no link can make the console say what it did not do.
        self._notices: Recent[str, Notice] = Recent(500)

    def handle(self, call: Call) -> Reply:
        try:
            return self._route(call)
        except RefusalError as error:
            status, message = error.status, str(error)
        except ArchiveError as error:
            status, message = 403 if isinstance(error, OutsideJobError) else 400, str(error)
        except (OSError, sqlite3.Error) as error:
            status, message = 500, f"The job's files cannot be read or written: {error}"
        return error_page(status, message) if call.wants_html else Reply(f"{message}\n", status)

    def _route(self, call: Call) -> Reply:
        method = "GET" if call.method == "HEAD" else call.method
        match method, call.parts:
            case "GET", []:
                return see_other(call, link())
            case "GET", ["engine", "static", name] if name in assets.FILES:
                return assets.reply(name)
            case "GET", ["engine"] if call.wants_html:
                return jobs_list.page(self._jobs, self._notice(call))
            case "GET", ["engine"]:
                return document_reply(call, "engine", engine_document(call, self._jobs) | self._message(call))
            case "POST", ["engine"]:
                try:
                    return self._redirect(call, (), Notice(actions.act_on_engine(call, self._jobs)))
                except ArchiveError as error:
                    return self._redirect(call, (), Notice(str(error), is_refusal=True))
            case "GET" | "POST", ["engine", "new"]:
                return form.new_job(call, self._jobs)
            case _, ["engine", "job", name, *rest]:
                if not (folder := self._jobs.find(name)):
                    raise RefusalError(404, f"There is no job {name[:200]!r}.")
                with ConsoleJob(folder) as job:
                    return self._route_job(call, method, job, rest)
        raise RefusalError(404, "There is nothing here. The console is at /engine.")

    def _route_job(self, call: Call, method: str, job: ConsoleJob, rest: list[str]) -> Reply:
        match method, rest:
            case "GET", [] if not call.wants_html:
                return document_reply(call, "job", job_document(call, job) | self._message(call))
            case "GET", [] | [_] if (tab := "".join(rest)) in TABS:
                return job_page(job, tab, TABS[tab](call, job), self._notice(call))
            case "POST", []:
                return self._post(call, job)
            case "POST", ["settings"]:
                if faults := form.save(call, job.folder):
                    return job_page(job, "settings", form.settings_tab(call, job, faults), status=400)
                return self._redirect(
                    call, ("job", job.name), Notice("Saved. The settings apply from the next launch.")
                )
            case "GET", ["jobdir", *names]:
                if call.wants_html and os.path.isdir(job.folder.file("/".join(names))):  # noqa: PTH112
                    return job_page(job, "launches", history.folder_listing(job, names))
                return jobdir.get_file(call, job.folder, "/".join(names))
            case "PUT", ["jobdir", *names]:
                return jobdir.put_file(call, job.folder, "/".join(names))
            case "GET", ["report", name] if name in REPORTS or name == "report.html":
                return _report(call, job, REPORTS.get(name, name))
            case _, ["script" | "beans", *_]:
                return document_reply(call, "script", {"failure": True, "exception": _NO_SCRIPTS}, 403)
        raise RefusalError(404 if method == "GET" else 405, "A job has no such page or method.")

    def _post(self, call: Call, job: ConsoleJob) -> Reply:
        """As in Heritrix, the answer is 303 even to a refusal. The page that it leads to gives the reason."""
        tab = call.field("tab")
        place = ("job", job.name, tab) if tab and tab in TABS else ("job", job.name)
        try:
            if "copyTo" in call.fields:
                return see_other(call, link("job", actions.copy_job(call, self._jobs, job.folder).name))
            if call.field("action") == "delete":
                if call.field("teardown") == "on" and not job.is_active:
                    job.teardown()
                    job.refresh()
                job.delete()
                return self._redirect(call, (), Notice(f"Deleted {job.name}."))
            return self._redirect(call, place, Notice(actions.act_on_job(call, job)))
        except ArchiveError as error:
            return self._refuse(call, job.folder, place, error)

    def _refuse(self, call: Call, folder: JobFolder, place: tuple[str, ...], error: ArchiveError) -> Reply:
        folder.log(f"Refused to {call.field('action')[:50] or 'copy'}: {error}", "WARNING")
        return self._redirect(call, place, Notice(str(error), is_refusal=True))

    def _redirect(self, call: Call, place: tuple[str, ...], notice: Notice) -> Reply:
        key = ""
        if notice.is_refusal or (call.wants_html and notice.text):
            self._notices[key := secrets.token_hex(6)] = notice
        return see_other(call, link(*place, notice=key), notice.text)

    def _notice(self, call: Call) -> Notice | None:
        return self._notices.get(call.field("notice"))

    def _message(self, call: Call) -> dict[str, str]:
        notice = self._notice(call)
        return {"refusal": notice.text} if notice and notice.is_refusal else {}


def _report(call: Call, job: ConsoleJob, name: str) -> Reply:
    """A running crawl's report is made for the asking, and not written, since the crawl may be writing it too."""
    if not job.remote:
        raise RefusalError(404, "The job has no reports before it is launched.")
    relative = f"{job.remote.launch.name}/reports/{name}"
    if not job.is_active and job.remote.launch.status and job.folder.file(relative).exists():
        return see_other(call, file_link(job.name, relative))
    data = job.remote.figures.report_data()
    summary = Summary.of(data)
    if name.endswith(".html"):
        return Reply(report_page(data, summary), 200, HTML, {"Content-Security-Policy": jobdir.REPORT_POLICY})
    return Reply("".join(f"{line}\n" for line in text_reports(data, summary)[name]))
