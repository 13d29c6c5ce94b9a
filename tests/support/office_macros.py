"""Running Basic modules in headless LibreOffice, with a temporary profile."""

import os
import signal
import subprocess
from xml.sax.saxutils import escape

from support.resources import require_executable

_IDLE_TIMEOUT_SECONDS = 90
_LIBRARY_NAMESPACE = 'xmlns:library="http://openoffice.org/2000/library"'
_PROFILE_SETTINGS_XML = """<oor:items xmlns:oor="http://openoffice.org/2001/registry">
<item oor:path="/org.openoffice.Setup/Office"><prop oor:name="ooSetupInstCompleted" oor:op="fuse">
<value>true</value></prop></item></oor:items>"""


def wait_while_active(process, directory):
    """Return the exit code. Raise TimeoutExpired after a period with no new file in `directory`."""
    while True:
        paths = set(directory.iterdir())
        try:
            return process.wait(_IDLE_TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            if set(directory.iterdir()) == paths:
                raise


def run_macros(directory, modules):
    """Call Main in the module named Driver. `modules` maps names to source text.

    The timeout restarts while the macros create files in `directory`, so a slow run can finish.
    """
    executable = require_executable("soffice")
    user_directory = directory / "profile" / "user"
    files = {
        "registrymodifications.xcu": _PROFILE_SETTINGS_XML,
        "basic/script.xlc": f"<library:libraries {_LIBRARY_NAMESPACE}>"
        '<library:library library:name="Standard" library:link="false"/></library:libraries>',
        "basic/Standard/script.xlb": f"<library:library {_LIBRARY_NAMESPACE} "
        'library:name="Standard">'
        + "".join(f'<library:element library:name="{name}"/>' for name in modules)
        + "</library:library>",
    }
    for name, source in modules.items():
        files[f"basic/Standard/{name}.xba"] = (
            '<script:module xmlns:script="http://openoffice.org/2000/script" '
            f'script:name="{name}" script:language="StarBasic">{escape(source)}</script:module>'
        )
    for name, text in files.items():
        (user_directory / name).parent.mkdir(parents=True, exist_ok=True)
        (user_directory / name).write_text(text, "utf-8")
    profile_option = f"-env:UserInstallation={user_directory.parent.as_uri()}"
    command = [
        executable,
        profile_option,
        "--headless",
        "--norestore",
        "macro:///Standard.Driver.Main",
    ]
    with subprocess.Popen(command, start_new_session=True) as process:
        try:
            assert wait_while_active(process, directory) == 0
        except subprocess.TimeoutExpired:
            # A syntax error opens a modal dialog in a child process of the launcher.
            if hasattr(os, "killpg"):
                os.killpg(process.pid, signal.SIGKILL)
            process.kill()
            raise
