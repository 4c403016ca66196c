"""boinc_test.py OZMA SOURCE UNIT_WRITER: the real BOINC client fetches a unit, suspends it, quits, resumes and uploads it."""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import need, run, skip, wait_for, write_job
from stand_in_project import PORT, URL, Project

OFFLINE = "no_info_fetch dont_contact_ref_site suppress_net_info skip_cpu_benchmarks allow_multiple_clients no_gpus"
PROMPT = " report_results_immediately dont_use_vbox no_priority_change"  # or other tests would starve the task
ALWAYS = "run_if_user_active run_on_batteries leave_apps_in_memory"


def switches(names):
    return "".join(f"<{name}>1</{name}>\n" for name in names.split())


class Client:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        options = switches(OFFLINE + PROMPT) + "<start_delay>0</start_delay>\n"
        (folder / "cc_config.xml").write_text(f"<cc_config>\n<options>\n{options}</options>\n</cc_config>\n")
        preferences = switches(ALWAYS) + "<suspend_cpu_usage>0</suspend_cpu_usage>\n<disk_interval>1</disk_interval>\n"
        (folder / "global_prefs_override.xml").write_text(f"<global_preferences>\n{preferences}</global_preferences>\n")
        account = f"<account>\n<master_url>{URL}</master_url>\n<authenticator>test</authenticator>\n</account>\n"
        (folder / f"account_127.0.0.1_{PORT}.xml").write_text(account)
        (folder / "gui_rpc_auth.cfg").write_text("test\n")

    def start(self):
        with open(self.folder / "client.log", "a") as log:
            self.process = subprocess.Popen(["boinc", "--dir", self.folder], stdout=log, stderr=log)
        wait_for("the client answers", lambda: "Projects" in self.ask("--get_project_status", status=None))
        self.ask("--project", URL, "update")

    def ask(self, *words, status=0):
        return run("boinccmd", *words, cwd=self.folder, status=status)

    def quit(self):
        self.ask("--quit")
        self.process.wait(120)


def seconds_used(slot):
    """By the process that runs in a slot; None if there is none."""
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if (process / "cwd").resolve() == slot.resolve():
                return sum(map(int, (process / "stat").read_text().rsplit(")")[-1].split()[11:13])) / 100
        except OSError:
            continue


def is_resting(slot):
    before = seconds_used(slot)
    time.sleep(1)
    return seconds_used(slot) - before < 0.05


def check_scripts(ozma, deploy, folder, uploaded, honest):
    environment = os.environ | {"OZMA": str(ozma), "OZMA_RESULTS": str(folder / "kept")}
    scripts = deploy / "bin"
    (folder / "cut").write_bytes(uploaded.read_bytes()[:-3000])
    run(scripts / "ozma_check", uploaded, env=environment)
    run(scripts / "ozma_check", folder / "cut", env=environment, status=1)
    run(scripts / "ozma_compare", uploaded, honest, env=environment)
    run(scripts / "ozma_compare", uploaded, folder / "whole/results.h5", env=environment, status=1)
    run(scripts / "ozma_compare", uploaded, honest, env=environment | {"OZMA": "nowhere"}, status=3)
    run(scripts / "ozma_assimilate", 7, uploaded, env=environment)
    run(scripts / "ozma_assimilate", "--error", 4, "lost_one", 8, 0, env=environment)
    assert "lost_one" in (folder / "kept/failed.txt").read_text()
    run(ozma, "merge", next((folder / "kept").glob("*/unit-0000.h5")).parent, "-o", folder / "merged")
    assert "3 of 3 candidates" in run(ozma, "compare", folder / "merged", folder / "whole")


def main(ozma, deploy, sah_unit, folder):
    write_job(ozma, folder, seconds=7)
    run(ozma, "split", "job.yaml", "--units", 1, "--pack", "-o", "units", cwd=folder)
    project = Project(folder, deploy, ozma)
    project.add_work("ours", "ozma_in", [folder / "units/unit-0000.yaml", folder / "units/unit-0000.samples"])
    project.add_work("theirs", "ozma_sah_in", [sah_unit])
    client = Client(folder / "client")
    client.start()

    def slot_with_checkpoint():
        slots = client.folder.glob("slots/*")
        return next((it for it in slots if (it / "unit.samples").exists() and (it / "checkpoint.ozma").exists()), None)

    slot = wait_for("the task has a checkpoint", slot_with_checkpoint)
    progress = re.compile(r"name: ours\n.*?fraction done: (\S+)", re.S)
    wait_for("the client knows its progress", lambda: float(progress.search(client.ask("--get_tasks"))[1]) > 0)
    client.ask("--task", URL, "ours", "suspend")
    wait_for("it hears that it is suspended", lambda: "suspended" in (slot / "stderr.txt").read_text())
    wait_for("it rests", lambda: is_resting(slot))
    client.quit()
    assert seconds_used(slot) is None and "ours" not in project.uploads

    client.start()
    client.ask("--task", URL, "ours", "resume")
    run(ozma, "worker", "units/unit-0000.yaml", "--device", "cpu", "-o", "honest", cwd=folder)
    run(ozma, "run", "job.yaml", "--device", "cpu", "-o", "whole", cwd=folder)
    run(ozma, "multibeam", sah_unit, "--device", "cpu", "-o", "sah", cwd=folder)
    wait_for("both are uploaded", lambda: len(project.uploads) == 2)
    wait_for("both are reported", lambda: len(project.reports) == 2 or client.ask("--project", URL, "update"))
    client.quit()
    assert all("<exit_status>0<" in report for report in project.reports.values()), project.reports
    assert re.search("suspended.*stopping, as the client asks.*going on from a checkpoint", project.reports["ours"], re.S)

    for name, data in project.uploads.items():
        (folder / name).write_bytes(data)
    assert "3 of 3 candidates" in run(ozma, "compare", folder / "ours", folder / "honest")
    assert "Strongly similar" in run(ozma, "compare", folder / "theirs", folder / "sah")
    check_scripts(ozma, deploy, folder, folder / "ours", folder / "honest/results.h5")


need("boinc", "boinccmd", "openssl")
if b"boinc_init" not in Path(sys.argv[1]).read_bytes():
    skip("Ozma was built without BOINC's library")
with tempfile.TemporaryDirectory() as name:
    try:
        run(sys.argv[3], Path(name) / "sah_unit")
        main(Path(sys.argv[1]), Path(sys.argv[2]) / "deploy/boinc", Path(name) / "sah_unit", Path(name))
    except AssertionError:
        for path in [*Path(name).rglob("*.log"), *Path(name).rglob("stderr.txt")]:
            print(path, path.read_text()[-3000:], sep="\n")
        raise
