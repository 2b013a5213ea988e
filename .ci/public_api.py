#!/usr/bin/env python3
"""Compares what the `sinew` crate offers, with all its features, to the list in public-api.txt.

The list is read from the HTML of `cargo doc`, which shows the inner crates' items under their facade paths.
"""

import argparse
import html
import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LIST = ROOT / "public-api.txt"
HEADER = "# All that the `sinew` crate offers. `.ci/public_api.py --write` adds lines; no release may lose one.\n"

STANDARD = {"std", "core", "alloc"}
# Crates past 1.0 whose types may appear anywhere. Any other crate's belong in `sinew::interop`.
STABLE = STANDARD | {"sinew", "serde", "serde_core", "half"}
# These types are another crate's, and their methods are its promise.
FOREIGN = {"sinew::f16", "sinew::bf16"}
AUTO_TRAITS = re.compile(r"\b(Send|Sync) for ")
FUNCTION = re.compile(r"^(?:const )?fn (\w+)")
LINK = re.compile(r'<a class="(\w+)" href="([^"]*)" title="\w+ ([\w:]+)">(\w+)</a>')


def cargo(*arguments: str) -> str:
    command = [os.environ.get("CARGO", "cargo"), *arguments, "--locked"]
    done = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"`{' '.join(command)}` failed")
    return done.stdout


def plain(markup: str) -> str:
    """A signature on one line, however rustdoc wrapped it."""

    def qualified(link: re.Match[str]) -> str:
        crate = link[3].split("::")[0]
        is_clear = (
            crate.startswith("sinew") or link[1] == "associatedtype" or (crate in STANDARD and link[4] != "Error")
        )
        return link[4] if is_clear else f"{crate.removesuffix('_core')}::{link[4]}"

    markup = re.sub(r'<a href="#" class="tooltip".*?</a>|<span class="comment">.*?</span>', "", markup)
    markup = re.sub(r"</?div[^>]*>", " ", LINK.sub(qualified, markup))
    text = " ".join(html.unescape(re.sub(r"<[^>]*>", "", markup)).split())
    text = re.sub(r",? \)", ")", text.replace("( ", "(")).replace(", Error>", ">")
    return text.replace("pub ", "").removesuffix(" { }").rstrip(",;")


def strangers(path: str, markup: str, generics: str) -> Iterator[str]:
    """The types in a signature that users cannot name through the facade."""
    for _, href, target, _ in LINK.findall(markup):
        crate = target.split("::")[0]
        is_inner = crate.startswith("sinew_") or (crate == "sinew" and "/sinew_" in href)
        if is_inner or not (crate in STABLE or path.startswith("sinew::interop::")):
            yield target
    if path.startswith("sinew::interop::"):
        return
    # Rustdoc links every type that has a page, so what is left is a generic parameter, or has none.
    unlinked = plain(re.sub(r"<a [^>]*>.*?</a>", "", markup))
    known = {
        "Self",
        "Sealed",
        "IntoIterator",
        "Item",
        path.rsplit("::", 1)[1],
        *declared(generics),
        *declared(plain(markup)),
    }
    yield from (name for name in re.findall(r'(?<!::)(?<!")\b[A-Z]\w*\b(?! =)', unlinked) if name not in known)


def declared(signature: str) -> list[str]:
    """The generic parameters that a signature introduces."""
    start = re.search(r"(?:^impl|\b(?:fn|struct|enum|trait|type) \w+)<", signature)
    depth, outermost = 1, ""
    for character in signature[start.end() :].replace("->", "") if start else "":
        depth += (character in "<(") - (character in ">)")
        if depth == 0:
            break
        outermost += character if depth == 1 else ""
    return re.findall(r"(?:^|, )(?:const )?(\w+)", outermost)


def members(page: str) -> Iterator[tuple[str, str, str]]:
    """For each member that a page shows: a word on its kind, its signature, and the signature of its impl."""
    for section, body in re.findall(
        r'<h2 id="([\w-]+)[^"]*" class="[^"]*section-header">(.*?)(?=<h2 id="[^"]*" class|\Z)', page, re.DOTALL
    ):
        headers = re.findall(r'<h([34]) class="code-header">(.*?)</h\1>', body, re.DOTALL)
        if section == "fields":
            yield from (("field", field, "") for field in re.findall(r"§</a><code>(.*?)</code></span>", body))
        elif section.startswith(("required-", "provided-")):
            yield from ((section.split("-")[0], header, "") for _, header in headers)
        elif section == "synthetic-implementations":
            yield from (("", header, "") for _, header in headers if AUTO_TRAITS.search(plain(header)))
        elif section == "dyn-compatibility" and "<b>not</b>" in body:
            yield "", "not dyn compatible", ""
        elif section in {"implementations", "trait-implementations", "foreign-impls", "implementors"}:
            block = ""
            for level, header in headers:
                if level == "3":
                    block = plain(header)
                    if section != "implementations" and "StructuralPartialEq" not in block:
                        yield "", header, ""
                elif section == "implementations":
                    yield (f"in {block}:" if " where " in block else ""), header, block
                elif plain(header).startswith("type "):
                    yield f"in {block}:", header, block


def signatures(kind: str, page: str) -> Iterator[tuple[str, str, str]]:
    """The declaration on an item's page, and then its members."""
    found = re.search(r'<pre class="rust item-decl"><code>(.*?)</code></pre>', page, re.DOTALL)
    if not found:
        sys.exit("a page has no declaration: has rustdoc's HTML changed?")
    declaration = re.sub(r"<summary.*?</summary>", "", found[1], flags=re.DOTALL)
    head, _, body = declaration.partition("{")
    if kind == "macro":
        yield from (("macro", rule, "") for rule in re.findall(r"^ +(\((?!@).*) =&gt;", body, re.MULTILINE))
        return
    # Whether private fields have names is no part of the promise.
    if kind == "struct" and "private fields" in declaration:
        head = re.sub(r"\(<span class=\"comment\">.*", "", head, flags=re.DOTALL).rstrip() + " { .. }"
    yield "", head, ""
    if kind == "enum":
        # A variant starts at the first level of indentation, and its fields and attributes go with it.
        variants = re.split(r",\n {4}(?=[^ }])", body.rpartition("}")[0].strip())
        yield from (("variant", variant, plain(head)) for variant in variants)
    if kind != "type":
        yield from ((word, markup, block or plain(head)) for word, markup, block in members(page))


def originals(docs: Path, page: str) -> dict[str, str]:
    """The functions on an inner crate's page for the same item, by name.

    The facade's page garbles `impl Iterator<Item = ..>`, so such signatures are read from here.
    """

    def functions(text: str) -> dict[str, str]:
        own = re.split(r'<h2 id="(?:deref-methods|trait-implementations)', text)[0]
        found = re.findall(r'(?:<h4 class="code-header">|item-decl"><code>)(pub .*?)</(?:h4|code)>', own, re.DOTALL)
        return {name[1]: markup for markup in found if (name := FUNCTION.search(plain(markup)))}

    wanted = functions((docs / page).read_text(encoding="utf-8")).keys()
    twins = (functions(twin.read_text(encoding="utf-8")) for twin in sorted(docs.glob(f"sinew_*/**/{Path(page).name}")))
    fitting = [twin for twin in twins if twin.keys() == wanted]
    return fitting[0] if len(fitting) == 1 else {}


def items(folder: Path, module: str) -> Iterator[tuple[str, str, Path]]:
    """The kind, path and page of each item in a module, and in those below it."""
    index = (folder / "index.html").read_text(encoding="utf-8")
    for name in re.findall(r'<dt id="reexport\.(\w+)"', index):
        yield "use", f"{module}::{name}", folder
    for kind, href, name in re.findall(r'<dt><a class="(\w+)" href="([^"]+)" title="\w+ [\w:]*?(\w+)">', index):
        yield ("use" if module == "sinew::prelude" else kind), f"{module}::{name}", folder / href
        if kind == "mod":
            yield from items(folder / name, f"{module}::{name}")


def survey() -> tuple[set[str], set[str]]:
    """The lines of the list, and the faults in them."""
    metadata = json.loads(cargo("metadata", "--no-deps", "--format-version=1"))
    facade = next(package for package in metadata["packages"] if package["name"] == "sinew")
    inner = [dependency["name"] for dependency in facade["dependencies"] if "path" in dependency]
    cargo("doc", "--all-features", "--no-deps", *(f"--package={name}" for name in ["sinew", *inner]))
    docs, features = Path(metadata["target_directory"], "doc"), facade["features"]
    lines = {f"feature {name}" for name in features}
    lines |= {f"feature {name}  enables {other}" for name in features for other in features[name] if other in features}

    faults, impls = set(), set()
    found = items(docs / "sinew", "sinew")
    # An impl shows on the pages of its type and of its trait, and is listed under the first.
    for kind, path, file in sorted(found, key=lambda item: (item[0] == "trait", item[1])):
        if kind in {"mod", "use"} or path in FOREIGN:
            lines.add(f"{path}  {'mod' if kind == 'mod' else 'use'}")
            continue
        for word, markup, block in signatures(kind, file.read_text(encoding="utf-8")):
            text = plain(markup)
            if (name := FUNCTION.search(text)) and re.search(r"impl \w*Iterator", text):
                text = plain(originals(docs, str(file.relative_to(docs))).get(name[1], markup))
            text = f"{word} {text}".strip()
            if kind == "trait" and text in impls:
                continue
            if text.startswith(("impl", "in impl")):
                impls.add(text)
            lines.add(f"{path}  {text}")
            own = re.findall(r"^variant (?:#\S+ )?(\w+)|^const (\w+)", text)
            unknown = set(strangers(path, markup, block)) - {name for names in own for name in names}
            faults |= {f"{name} in {path}  {text}" for name in unknown}
    return lines, faults


def report(title: str, mark: str, lines: set[str]) -> None:
    if lines:
        print(title, *(f"{mark} {line}" for line in sorted(lines)), "", sep="\n")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="add the new lines to the list")
    write = parser.parse_args().write

    lines, faults = survey()
    listed = set(LIST.read_text(encoding="utf-8").splitlines()[1:]) if LIST.exists() else set()
    gone, new = listed - lines, lines - listed
    if write and not gone:
        LIST.write_text(HEADER + "".join(f"{line}\n" for line in sorted(lines)), encoding="utf-8", newline="\n")
        new = set()
    report("These signatures mention a type that the facade does not export:", "!", faults)
    report("These items are gone or changed, which breaks programs that use them:", "-", gone)
    report("These items are new. If they are meant to last, run `.ci/public_api.py --write`:", "+", new)
    return 1 if faults or gone or new else 0


if __name__ == "__main__":
    sys.exit(main())
