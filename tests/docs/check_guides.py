"""check_guides.py PATH...: runs the `console` blocks of these pages, or of the pages in these
folders, and compares the output with what they show. CONTRIBUTING.md has the convention.
"""

import os
import re
import shlex
import subprocess
import sys
import tempfile
import textwrap
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
BLOCK = re.compile(r"^ *```(\S*) *([^\n]*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
END = re.compile(r"\0(\d+)\0")
# Marks the end of a command's output with its exit code, and leaves that in $?.
MARK = "end_of_command() { local code=$?; printf '\\0%d\\0' $code; return $code; }"


@dataclass
class Step:
    line: int
    command: str
    shown: str = ""


def steps_of(text):
    for block in BLOCK.finditer(text):
        language, options, body = block.groups()
        body = textwrap.dedent(body)
        line = text.count("\n", 0, block.start(3)) + 1
        if options.startswith("title="):
            name = shlex.quote(options.removeprefix("title="))
            yield Step(line, f"printf %s {shlex.quote(body)} >{name}")
        elif options.startswith("from="):
            source = shlex.quote(options.removeprefix("from="))
            yield Step(line, f'cat "$CHECKOUT"/{source}', f"...\n{body}...\n")
        elif language == "console":
            if not body.startswith("$ "):
                yield Step(line, "echo 'A console block must begin with a command.'")
            for each in COMMAND.finditer(body):
                yield Step(line + body.count("\n", 0, each.start()), *each.groups())


def lines_of(text):
    return [" ".join(line.split()) for line in text.rstrip().splitlines()]


def matches(shown, output):
    """`...` stands for any text in a line, or alone for any lines."""
    lines = lines_of(output)
    places = {0}  # How many lines of the output those shown so far can stand for.
    for wanted in lines_of(shown):
        if wanted == "...":
            places = set(range(min(places), len(lines) + 1))
            continue
        pattern = re.compile(".*".join(map(re.escape, wanted.split("..."))))
        places = {i + 1 for i in places if i < len(lines) and pattern.fullmatch(lines[i])}
        if not places:
            return False
    return len(lines) in places


def run(steps):
    """Each step's output and exit code, from one shell in a folder like that of scripts/shell."""
    build = Path(os.environ.get("RESASS_BUILD", CHECKOUT / "build"))
    script = "\n".join([MARK, *(f"{step.command}\nend_of_command" for step in steps)])
    environment = os.environ | {"CHECKOUT": str(CHECKOUT), "PYTHONPATH": str(CHECKOUT / "python")}
    environment["PATH"] = f"{build / 'bin'}:{os.environ['PATH']}"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "flash_attn.so").symlink_to(build / "inputs/flash_attn.so")
        streams = dict(stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        done = subprocess.run(["bash", "-c", script], cwd=folder, env=environment, **streams)
    parts = END.split(done.stdout.decode(errors="replace"))
    return list(zip(parts[::2], [*parts[1::2], "the end of the shell"], strict=True))


def problems_of(steps):
    following = [step.command for step in steps[1:]] + [""]
    for step, after, (output, code) in zip(steps, following, run(steps), strict=False):
        if not code.isdigit() or (code != "0" and after != "echo $?"):
            yield step, f"ended with {code}:\n{output}"
        elif not matches(step.shown, output):
            yield step, f"should print:\n{step.shown}but printed:\n{output[:6000]}"


def main():
    paths = map(Path, sys.argv[1:])
    pages = [page for path in paths for page in sorted(path.rglob("*.md")) or [path]]
    count = failures = 0
    for page in pages:
        steps = list(steps_of(page.read_text()))
        count += len(steps)
        for step, problem in problems_of(steps) if steps else []:
            print(f"{page}:{step.line}: $ {step.command}\n{problem}")
            failures += 1
    print(f"{failures} of {count} commands failed.")
    return int(failures > 0 or count == 0)


if __name__ == "__main__":
    sys.exit(main())
