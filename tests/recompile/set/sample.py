"""Recompiles a seeded sample of the corpus's kernels, and lists the failures by cause."""

import collections
import itertools
import json
import random
import time

LIBRARIES = ["vllm", "flash_attn"]
REQUIRED_SHARE = 0.98


def in_turn(groups):
    """One item of each group, then the next of each, until all are used up."""
    return [item for turn in itertools.zip_longest(*groups) for item in turn if item is not None]


def choose(workshop, count, seed):
    """Libraries take turns, and so do their images. A small sample is how a larger one starts."""
    generator = random.Random(seed)
    queues = []
    for library in LIBRARIES:
        images = collections.defaultdict(list)
        for kernel in workshop.kernels(library, workshop.source):
            images[kernel["image"]].append((library, kernel["image"], kernel["name"]))
        groups = [generator.sample(kernels, len(kernels)) for kernels in images.values()]
        generator.shuffle(groups)
        queues.append(in_turn(groups))
    return in_turn(queues)[:count]


def earlier_results(journal):
    results = {}
    for line in journal.read_text().splitlines() if journal.exists() else []:
        try:
            result = json.loads(line)
        except json.JSONDecodeError:  # The line that an interrupted run was writing.
            continue
        results[tuple(result["kernel"])] = result
    return results


def report(results, version):
    causes = collections.defaultdict(list)
    for result in results:
        if result["failure"]:
            causes[result["failure"][0]].append(result)
    for cause, failed in sorted(causes.items(), key=lambda item: -len(item[1])):
        print(f"\n{cause}: {len(failed)}")
        for result in failed:
            library, image, symbol = result["kernel"]
            print(f"  {library}.so --image {image} --kernel {symbol}")
            print("    " + " ".join(result["failure"][1].split())[:300])
    passed = sum(not result["failure"] for result in results)
    images = len({tuple(result["kernel"][:2]) for result in results})
    seconds = sum(result["seconds"] for result in results)
    print(
        f"\n{passed} of {len(results)} kernels from {images} images recompile "
        f"({passed / len(results):.1%}), in {seconds:.0f} s"
    )
    if older := sum(result["resass"] != version for result in results):
        print(f"{older} of these results come from an earlier build of resass")
    return passed >= REQUIRED_SHARE * len(results)


def check_sample(workshop, options):
    journal = workshop.path(f"sample-{workshop.source}-{workshop.target}.jsonl")
    known = earlier_results(journal)
    chosen = choose(workshop, options.count, options.seed)
    for number, kernel in enumerate(chosen, 1):
        if (result := known.get(kernel)) and (
            result["resass"] == workshop.version or options.keep_passed and not result["failure"]
        ):
            continue
        library, image, symbol = kernel
        start = time.monotonic()
        cubin = workshop.path("sample.cubin")
        failure = workshop.recompile(workshop.library(library), symbol, cubin, "--image", image)
        seconds = round(time.monotonic() - start, 1)
        known[kernel] = dict(
            kernel=kernel, resass=workshop.version, failure=failure, seconds=seconds
        )
        with journal.open("a") as file:
            file.write("\n" + json.dumps(known[kernel]))
        outcome = failure[0] if failure else "recompiled"
        print(f"{number:4} {library} image {image}: {outcome} ({seconds} s)", flush=True)
    return report([known[kernel] for kernel in chosen], workshop.version)
