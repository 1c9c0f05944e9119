"""skillwheel beside its three peers, each over a bare Agent on its own pydantic-ai. POSIX only.

    uv run --group benchmarks benchmarks/peers.py --python 3.12 --skills FOLDER

It builds two environments and the libraries, prints the tables of docs/performance.md, and draws its plot.
"""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import tempfile
import threading
import time
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import libraries
from uv import find_uv_bin

HERE = Path(__file__).parent
PEERS = ("haiku.skills", "pydantic-ai-skills", "pydantic-ai-harness")
FRAMEWORKS = ("skillwheel", *PEERS)
SIZES = (10, 100, 1000, 10_000)

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--python", default="3.12", help="the interpreter for both environments; the peers need 3.12")
parser.add_argument("--work", type=Path, help="keep the environments and libraries here, to use them again")
parser.add_argument("--limit", type=float, default=40, help="the seconds after which a measurement is given up")
parser.add_argument("--plot", type=Path, default=HERE.parent / "docs/performance.svg")
parser.add_argument(
    "--rows", default="", help="measure only the rows whose label matches this pattern, and draw no plot"
)
parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS, help="measure only these peers")
parser.add_argument("--rounds", type=int, default=5)
libraries.add_option(parser)
OPTIONS = parser.parse_args()
WORK = (OPTIONS.work or Path(tempfile.mkdtemp())).absolute()
LIBRARY = OPTIONS.library
SKILLS = WORK / type(LIBRARY).__name__


@cache
def python(ours):
    folder = WORK / ("skillwheel" if ours else "peers")
    wanted = ["--reinstall-package=skillwheel", str(HERE.parent / "core")] if ours else PEERS
    wanted = [*wanted, "pydantic-ai-slim[openai]"]
    uv = [find_uv_bin(), "--quiet", "--no-config", "--no-python-downloads"]
    subprocess.run([*uv, "venv", "--allow-existing", "--python", OPTIONS.python, folder], check=True)
    subprocess.run([*uv, "pip", "install", "--compile-bytecode", "--python", folder, *wanted], check=True)
    return folder / "bin/python"


def library(kind, count):
    folder = SKILLS / f"{kind}-{count}"
    if not folder.exists():
        if "folders" in kind:
            LIBRARY.write_folders(folder, count, with_files=kind == "full-folders")
        else:
            LIBRARY.write_packages(folder, count, slow_every=10 * (kind == "slow-packages"))
        time.sleep(0.1)  # Files this new are never cached.
    return str(folder)


class Completions(BaseHTTPRequestHandler):
    """Answers as the Chat Completions API does. It runs in this process, so its time is not counted."""

    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "done"}}
        usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
        reply = {"id": "1", "object": "chat.completion", "created": 1, "model": "local", "usage": usage}
        body = json.dumps(reply | {"choices": [choice]}).encode()
        self.send_response_only(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@cache
def provider_url():
    server = ThreadingHTTPServer(("127.0.0.1", 0), Completions)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}/v1"


@cache
def copied(kind, count):
    """A library and its warm cache as an image holds them: at other paths, with other inodes and times."""
    image = SKILLS / "image" / f"{kind}-{count}"
    if not (image / "skills").exists():
        shutil.copytree(library(kind, count), image / "skills", copy_function=shutil.copyfile)
    measure_once("skillwheel", "start", kind, count, state="cold")
    shutil.rmtree(image / "cache", ignore_errors=True)
    shutil.copytree(WORK / "cache", image / "cache")
    return image


def measure_once(framework, measure, kind, count, *, state="warm", **extra):
    source, cache_folder = [library(kind, count)], WORK / "cache"
    if state == "cold":
        shutil.rmtree(cache_folder, ignore_errors=True)
    if state == "copied":
        image, cache_folder = copied(kind, count), WORK / "copied-cache"
        shutil.rmtree(cache_folder, ignore_errors=True)
        shutil.copytree(image / "cache", cache_folder)
        source = [str(image / "skills")]
    job = {
        "framework": framework,
        "measure": measure,
        "folders": source if "folders" in kind else [],
        "path": [] if "folders" in kind else source,
        "prompts": LIBRARY.prompts(),
        "skill": LIBRARY.name(0),
        **extra,
    }
    quiet = {"PYDANTIC_AI_NO_BANNER": "1", "PYDANTIC_AI_NO_VERSION_CHECK": "1"}
    # Not SKILLWHEEL_CACHE_DIR, which would spare us the time of finding the user's cache folder.
    env = os.environ | quiet | {"XDG_CACHE_HOME": str(cache_folder), "SKILLWHEEL_CACHE_DIR": ""}
    command = [python(framework in ("skillwheel", "bare")), HERE / "peers_worker.py"]
    try:
        return json.loads(
            subprocess.check_output(command, input=json.dumps(job).encode(), env=env, timeout=OPTIONS.limit)
        )
    except subprocess.TimeoutExpired:
        return None


@cache
def measured(measure, kind, count, **options):
    """Each framework's medians over rounds in which they take turns. One that takes long gets a single round."""
    frameworks = FRAMEWORKS if "folders" in kind else FRAMEWORKS[:2]
    if measure == "runs" and count >= 1000:
        frameworks = FRAMEWORKS[:2]  # The others take seconds for each request.
    frameworks = tuple(name for name in frameworks if name in ("skillwheel", *OPTIONS.peers))
    frameworks += ("bare",) * (measure == "throughput")
    if options.get("state"):
        return measured(measure, kind, count) | rounds(FRAMEWORKS[:1], measure, kind, count, options)
    measure_once("skillwheel", "start", kind, count)
    return rounds(frameworks, measure, kind, count, options)


def rounds(frameworks, measure, kind, count, options):
    samples, spent = {name: [] for name in frameworks}, dict.fromkeys(frameworks, 0)
    for _ in range(min(3, OPTIONS.rounds) if measure == "throughput" else OPTIONS.rounds):
        for name in frameworks:
            if spent[name] < OPTIONS.limit / 2:
                began = time.monotonic()
                samples[name] += filter(None, [measure_once(name, measure, kind, count, **options)])
                spent[name] += time.monotonic() - began
    return {
        name: {key: statistics.median(sample[key] for sample in found) for key in found[0]} if found else None
        for name, found in samples.items()
    }


def row(label, key, *job, higher_is_better=False, **options):
    if not re.search(OPTIONS.rows, label):
        return None
    results = measured(*job, **options)
    values = {name: result[key] for name, result in results.items() if result}
    shown = {name: f"{value:,.{0 if value >= 20 else 1 if value >= 2 else 2}f}" for name, value in values.items()}
    cells = [shown.get(name, "gave up" if name in results else "n/a") for name in FRAMEWORKS]
    peers, ours = [values[name] for name in PEERS if name in values], values["skillwheel"]
    ratio = min((ours / peer if higher_is_better else peer / ours for peer in peers), default=float("nan"))
    print(f"| {' | '.join([label, *cells])} | {ratio:,.1f}x |", flush=True)
    return results


def tables():
    print(f"| Work | {' | '.join(FRAMEWORKS)} | Against the best peer |\n|---|{'--:|' * 5}")
    for label, kind, count, options in (
        ("10 packages", "packages", 10, {}),
        ("1,000 packages", "packages", 1000, {}),
        ("1,000 packages, a copied cache", "packages", 1000, {"state": "copied"}),
        ("1,000 packages, no cache", "packages", 1000, {"state": "cold"}),
        ("1,000 packages, a tenth slow to import", "slow-packages", 1000, {}),
        ("10 folders", "folders", 10, {}),
        ("10 folders, no cache", "folders", 10, {"state": "cold"}),
        ("10 folders with scripts", "full-folders", 10, {}),
        ("10,000 folders", "folders", 10_000, {}),
        ("10,000 folders, a copied cache", "folders", 10_000, {"state": "copied"}),
        ("10,000 folders, no cache", "folders", 10_000, {"state": "cold"}),
    ):
        row(f"Start, {label} (ms)", "start", "start", kind, count, **options)
    row("Memory, 10,000 folders (MB)", "memory", "start", "folders", 10_000)
    for key, label, sizes in (("step", "A model step", (10, 10_000)), ("run", "A whole run", (10, 1000, 10_000))):
        for count in sizes:
            row(f"{label}, {count:,} folders (ms)", key, "runs", "folders", count)
    row("A whole run, 1,000 folders, OpenAI's client (ms)", "run", "runs", "folders", 1000, url=provider_url())
    row("First request, 10 packages (characters)", "characters", "start", "packages", 10)
    row("First request, 10 folders with scripts (characters)", "characters", "start", "full-folders", 10)
    for count in SIZES:
        row(f"First request, {count:,} folders (characters)", "characters", "start", "folders", count)
    for mode in ("direct", "subagent"):
        label = f"Runs per CPU-second, {mode}"
        if results := row(label, "rate", "throughput", "packages", 1000, mode=mode, higher_is_better=True):
            print(f"| The same requests on a bare Agent | {results['bare']['rate']:.0f} | | | | |")


def plot():
    import matplotlib.pyplot as plt

    plt.rcParams["svg.fonttype"] = "none"
    figure, panels = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
    for panel, (key, title) in zip(
        panels, (("start", "Start-up (ms)"), ("characters", "First request (characters)")), strict=True
    ):
        for name in FRAMEWORKS:
            points = [(n, result[key]) for n in SIZES if (result := measured("start", "folders", n).get(name))]
            panel.loglog(*zip(*points, strict=True), marker="o", label=name, linewidth=3 if name == "skillwheel" else 1)
        panel.set(title=title, xlabel="skills")
    panels[0].legend()
    figure.savefig(OPTIONS.plot, metadata={"Date": None})


if __name__ == "__main__":
    try:
        tables()
        if not OPTIONS.rows:
            plot()
    finally:
        if OPTIONS.work is None:
            shutil.rmtree(WORK)
