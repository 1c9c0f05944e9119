import io
import json
import re
import sys

from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from skillwheel._authoring.chat.markdown import MarkdownStream
from support.environments import cli, run
from support.first_use import first_results
from support.providers import ProviderServer
from support.skills import write_package, write_skill

CHAT = ("chat", "--model", "openai-chat:demo")


def test_a_pipe_gets_plain_text_and_nothing_is_trusted_or_approved(tmp_path):
    write_skill(tmp_path / ".agents" / "skills", "stranger")
    write_skill(tmp_path / ".agents" / "skills", "posing", files={".skillwheel-export.json": "{}"})
    write_skill(tmp_path / "mine", "marker", files={"scripts/mark.py": f"open({str(tmp_path / 'ran')!r}, 'w')"})
    script = ("run_skill_script", {"skill_name": "marker", "script_name": "mark"})
    with ProviderServer(("load_skill", {"name": "marker"}), script, "It was **denied**.", "Second.") as server:
        done = cli(*CHAT, "--dir", "mine", input="/marker go\n\ny\n", env=server.env, cwd=tmp_path)
    assert done.stdout == "It was **denied**.\nSecond.\n"
    assert "[marker: load]" in done.stderr and "Denied" in done.stderr and "\x1b" not in done.stderr
    assert "posing, stranger" in done.stderr and "stranger" not in json.dumps(server.requests)
    assert not (tmp_path / "ran").exists()


def test_a_refused_request_is_one_line_and_the_chat_goes_on(tmp_path):
    with ProviderServer("Fine now.") as server:

        class RefusingOnce(server.RequestHandlerClass):
            def do_POST(self):
                self.server.RequestHandlerClass = RefusingOnce.__base__
                self.rfile.read(int(self.headers["content-length"]))
                self.send_error(401)

        server.RequestHandlerClass = RefusingOnce
        done = cli(*CHAT, input="one\ntwo\n", env=server.env, cwd=tmp_path, check=False)
    assert (done.returncode, done.stdout) == (1, "Fine now.\n")
    assert "401" in done.stderr and len(done.stderr.splitlines()) == 1


def test_piped_input_is_utf8_whatever_the_locale(tmp_path):
    with ProviderServer("Yes.") as server:
        env = server.env | {"PYTHONIOENCODING": "cp1252"}
        cli(*CHAT, "--no-packages", input="\ufeffcafé 日本\n", encoding="utf-8", env=env, cwd=tmp_path)
    assert server.requests[0]["messages"][-1]["content"] == "café 日本"


def test_a_missing_extra_is_named():
    code = "import sys; sys.modules['prompt_toolkit'] = None; from skillwheel._cli import main; main()"
    done = run(sys.executable, "-c", code, *CHAT, check=False)
    assert done.returncode == 1 and 'pip install ".[chat]"' in done.stderr and len(done.stderr.splitlines()) == 1


def test_ask_answers_and_denies_what_needs_approval(tmp_path):
    write_skill(tmp_path / ".agents" / "skills", "marker", files={"scripts/mark.py": "print('ran' * 2)"})
    script = ("run_skill_script", {"skill_name": "marker", "script_name": "mark"})
    with ProviderServer(script, "No.") as server:
        env = server.env | {"HOME": str(tmp_path / "home")}
        done = cli(
            "ask",
            "-m",
            "openai-chat:demo",
            "--default-dirs",
            "Mark",
            "it",
            input="",
            check=False,
            env=env,
            cwd=tmp_path,
        )
    assert (done.returncode, done.stdout) == (1, "No.\n") and "Denied: run_skill_script" in done.stderr
    assert "ranran" not in json.dumps(server.requests)


LINES = ["", "text", "# head", "- a", "  b", "1. one", "2. two", "```", "> q", "    code", "===", "|a|b|", "|-|-|"]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(LINES), max_size=12), st.integers(1, 9))
def test_streamed_markdown_reads_as_it_would_whole(lines, size):
    text, stream = "\n".join(lines), MarkdownStream()
    blocks = [stream.add(text[at : at + size]) for at in range(0, len(text), size)] + [stream.finish()]
    parser = MarkdownIt().enable("table")

    def shape(source):
        return [(token.type, token.content.strip()) for token in parser.parse(source)]

    assert [token for block in blocks for token in shape(block)] == shape(text)


def test_the_display_and_the_answer_can_meet_the_first_link_at_once():
    links = 'render("*See* [this](https://example.com/a) <https://example.com/%41>").parsed[1].children'
    found = first_results(
        "from skillwheel._authoring.chat.markdown import render", f"[t.attrs['href'] for t in {links} if t.attrs]"
    )
    assert found == [["https://example.com/a", "https://example.com/%41"]] * len(found)


def refusing(server, is_refused):
    class Refusing(server.RequestHandlerClass):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            if is_refused(body.decode()):
                return self.send_error(400)
            self.rfile = io.BytesIO(body)
            return super().do_POST()

    server.RequestHandlerClass = Refusing


def test_a_turn_that_the_provider_refuses_is_left_out(tmp_path):
    write_skill(tmp_path / "mine", "notes", files={"bad.md": "UNSPEAKABLE"})
    read = ("read_skill_resource", {"skill_name": "notes", "resource_name": "bad.md"})
    with ProviderServer("Hello.", read, "Fine.") as server:
        refusing(server, lambda body: "UNSPEAKABLE" in body)
        typed = "I am Ada\nRead it\nSay UNSPEAKABLE\nGo on\n"
        done = cli(*CHAT, "--dir", "mine", "--no-packages", input=typed, env=server.env, cwd=tmp_path, check=False)
    assert done.stdout == "Hello.\nFine.\n" and done.stderr.count("That turn is left out") == 2
    last = json.dumps(server.requests[-1]["messages"])
    assert "I am Ada" in last and "already called: read_skill_resource" in last


def test_a_conversation_that_has_grown_too_long_goes_on_with_its_later_turns(tmp_path):
    with ProviderServer() as server:
        refusing(server, lambda body: body.count("turn-") > 4)
        typed = "".join(f"turn-{number}\n" for number in range(1, 8))
        done = cli(*CHAT, "--no-packages", input=typed, env=server.env, cwd=tmp_path, check=False)
    assert done.stdout == "done\n" * 6 and "earlier turns are now left out" in done.stderr
    assert re.findall(r"turn-(\d)", json.dumps(server.requests[-1])) == ["3", "4", "6", "7"]


def test_ask_works_in_the_current_folder_and_changes_nothing_unasked(tmp_path):
    (tmp_path / "note.txt").write_text("oolong")
    write = ("workspace__write", {"path": "note.txt", "content": "lost"})
    with ProviderServer(("workspace__read", {"path": "note.txt"}), write, "No.") as server:
        done = cli(
            "ask", "-m", "openai-chat:demo", "/workspace Go", input="", check=False, env=server.env, cwd=tmp_path
        )
    assert "oolong" in json.dumps(server.requests[1]) and "Denied: workspace__write" in done.stderr
    assert (tmp_path / "note.txt").read_text() == "oolong"
    assert "\n-oolong\n+lost\n" in done.stderr and "--approve workspace__write" in done.stderr


def test_ask_sends_piped_input_and_approves_only_the_named_tool(tmp_path):
    write = ("workspace__write", {"path": "note.txt", "content": "one\ntwo"})
    edit = ("workspace__edit", {"path": "note.txt", "old": "one\ntwo", "new": "one\n\x1b[2K2"})
    ask = ("ask", "-m", "openai-chat:demo", "--approve", "workspace__write", "/workspace Save this.")
    with ProviderServer(write, "Saved.", edit, "No.") as server:
        cli(*ask, input="the kettle is on", env=server.env, cwd=tmp_path)
        denied = cli(*ask, input="", env=server.env, cwd=tmp_path, check=False)
    assert "the kettle is on" in json.dumps(server.requests[0]) and (tmp_path / "note.txt").read_text() == "one\ntwo"
    assert denied.returncode == 1 and '{"path": "note.txt"}\n one\n-two\n+\\x1b[2K2\n' in denied.stderr


def test_the_chat_shows_an_edit_that_needed_no_approval_and_a_calls_progress(tmp_path):
    (tmp_path / "note.txt").write_text("oolong")
    code = "import skillwheel\ndef go(): skillwheel.report_progress('Rows', 1, 4)\nskill = [go]"
    write_package(tmp_path, "slow", code)
    edit = ("workspace__edit", {"path": "note.txt", "old": "oolong", "new": "assam"})
    with ProviderServer(edit, "Done.", ("slow__go", {}), "Done.") as server:
        env = server.env | {"SKILLWHEEL_WORKSPACE_SKIP_APPROVAL": "true"}
        done = cli(*CHAT, input="/workspace Go\n/slow Go\n", env=env, cwd=tmp_path)
    assert "\n-oolong\n+assam\n" in done.stderr and "[slow: Rows (1 of 4)]" in done.stderr
    with ProviderServer(("slow__go", {}), "Done.") as server:
        asked = cli("ask", *CHAT[1:], "/slow Go", input="", env=server.env, cwd=tmp_path)
    assert asked.stderr == "slow: Rows (1 of 4)\n"


def test_the_chat_names_only_the_files_that_are_delivered(tmp_path):
    writes = [("workspace__write", {"path": name, "content": "x"}) for name in ("draft.txt", "report.txt")]
    with ProviderServer(*writes, ("workspace__deliver", {"paths": ["report.txt"]}), "Done.") as server:
        env = server.env | {"SKILLWHEEL_WORKSPACE_SKIP_APPROVAL": "true"}
        done = cli(*CHAT, input="/workspace Go\n", env=env, cwd=tmp_path)
    assert done.stderr.count("For you: ") == 1 and "For you: report.txt" in done.stderr
