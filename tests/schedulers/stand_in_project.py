"""As much of a BOINC project's server as a client needs, with the project's own templates."""

import hashlib
import re
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from xml.etree import ElementTree

from common import run
from create_work import work_options

PORT = 8400
URL = f"http://127.0.0.1:{PORT}/"


def hex_lines(data):
    return "".join(data[i : i + 32].hex() + "\n" for i in range(0, len(data), 32)) + ".\n"


class Project:
    def __init__(self, folder, deploy, program):
        self.deploy = deploy
        self.key = folder / "key.pem"
        run("openssl", "genrsa", "-out", self.key, 1024)
        self.files = {}
        self.uploads = {}
        self.reports = {}
        self.unsent = self.app_version(program)
        server = ThreadingHTTPServer(("127.0.0.1", PORT), self.handler())
        threading.Thread(target=server.serve_forever, daemon=True).start()

    def file_info(self, name, data, more=""):
        self.files[name] = data
        return f"""<file_info>
<name>{name}</name>
<url>{URL}download/{name}</url>
<md5_cksum>{hashlib.md5(data).hexdigest()}</md5_cksum>
<nbytes>{len(data)}</nbytes>
{more}</file_info>
"""

    def app_version(self, program):
        version = ElementTree.parse(self.deploy / "version.xml")
        name, data = version.findtext("file/physical_name"), program.read_bytes()
        digest = hashlib.md5(data).hexdigest().encode()
        signature = subprocess.check_output(["openssl", "pkeyutl", "-sign", "-inkey", self.key], input=digest)
        modulus = bytes.fromhex(run("openssl", "rsa", "-in", self.key, "-noout", "-modulus").split("=")[1])
        signed = f"<executable/>\n<file_signature>\n{hex_lines(signature)}</file_signature>\n"
        return f"""<code_sign_key>
1024
{hex_lines(modulus + (65537).to_bytes(128, "big"))}</code_sign_key>
<app>
<name>ozma</name>
</app>
{self.file_info(name, data, signed)}<app_version>
<app_name>ozma</app_name>
<version_num>100</version_num>
<platform>x86_64-pc-linux-gnu</platform>
<api_version>{version.findtext("api_version")}</api_version>
<file_ref>
<file_name>{name}</file_name>
<main_program/>
</file_ref>
</app_version>
"""

    def add_work(self, name, template, paths):
        """Before the client first asks."""
        unit = ElementTree.parse(self.deploy / "templates" / template).find("workunit")
        output = ElementTree.parse(self.deploy / "templates/ozma_out")
        references = ""
        for reference in unit.findall("file_ref"):
            number = int(reference.findtext("file_number"))
            self.unsent += self.file_info(f"{name}_{number}", paths[number].read_bytes())
            references += f"<file_ref>\n<file_name>{name}_{number}</file_name>\n"
            references += f"<open_name>{reference.findtext('open_name')}</open_name>\n</file_ref>\n"
        given = work_options(self.deploy, paths[0])
        limits = "".join(f"<{tag}>{given[tag]}</{tag}>\n" for tag in ("rsc_fpops_bound", "rsc_memory_bound"))
        self.unsent += f"""<workunit>
<name>{name}</name>
<app_name>ozma</app_name>
<rsc_fpops_est>1e10</rsc_fpops_est>
<rsc_disk_bound>5e8</rsc_disk_bound>
{limits}<command_line>{unit.findtext("command_line")}</command_line>
{references}</workunit>
<file_info>
<name>{name}_result</name>
<max_nbytes>{output.findtext("file_info/max_nbytes")}</max_nbytes>
<upload_url>{URL}upload</upload_url>
</file_info>
<result>
<name>{name}</name>
<wu_name>{name}</wu_name>
<report_deadline>{time.time() + 86400:.0f}</report_deadline>
<platform>x86_64-pc-linux-gnu</platform>
<version_num>100</version_num>
<file_ref>
<file_name>{name}_result</file_name>
<open_name>{output.findtext("result/file_ref/open_name")}</open_name>
</file_ref>
</result>
"""

    def schedule(self, request):
        reply, self.unsent = self.unsent, ""
        for report in re.findall(r"<result>(.*?)</result>", request.decode(errors="replace"), re.S):
            name = re.search("<name>(.*?)</name>", report)[1]
            self.reports[name] = report
            reply += f"<result_ack>\n<name>{name}</name>\n</result_ack>\n"
        return f"<scheduler_reply>\n<project_name>stand-in</project_name>\n{reply}</scheduler_reply>\n"

    def upload(self, request):
        head, _, data = request.partition(b"<data>\n")
        if b"<file_upload>" in head:
            self.uploads[re.search(rb"<name>(.*?)_result</name>", head)[1].decode()] = data
        return "<data_server_reply>\n<status>0</status>\n<file_size>0</file_size>\n</data_server_reply>\n"

    def handler(self):
        project = self

        class Handler(BaseHTTPRequestHandler):
            def answer(self, data):
                self.send_response(200)
                self.send_header("Content-Length", str(len(data)))
                self.end_headers()
                self.wfile.write(data)

            def do_GET(self):
                self.answer(project.files.get(self.path.split("/")[-1], f"<scheduler>{URL}cgi</scheduler>\n".encode()))

            def do_POST(self):
                request = self.rfile.read(int(self.headers["Content-Length"]))
                self.answer((project.upload if self.path == "/upload" else project.schedule)(request).encode())

            def log_message(self, *_):
                pass

        return Handler
