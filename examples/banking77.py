"""Build and score an index on BANKING77, downloaded from its publisher.

BANKING77 has 13,083 online-banking questions, labelled with 77 intents. It was made by Casanueva,
Temčinas, Gerz, Henderson and Vulić (2020) at PolyAI, and is licensed under CC BY 4.0.

    python examples/banking77.py [--system fused] [--folder banking77]
"""

import argparse
from pathlib import Path
from urllib.request import urlopen

import qindex

PUBLISHER = (
    "https://raw.githubusercontent.com/PolyAI-LDN/task-specific-datasets/master/banking_data"
)
QUESTION = "I ordered a new card two weeks ago and it is still not here."


def download(name: str, source: str, folder: Path) -> Path:
    """Fetch one file, unless an earlier run already has."""
    path = folder / name
    if not path.exists():
        partial = path.with_suffix(".part")
        with urlopen(f"{source}/{name}", timeout=60) as response:
            partial.write_bytes(response.read())
        partial.rename(path)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description="Build and score an index on BANKING77.")
    parser.add_argument("--system", default="fused", help="the system to build")
    parser.add_argument("--folder", type=Path, default=Path("banking77"), help="where to work")
    parser.add_argument("--source", default=PUBLISHER, help="the URL that holds the CSV files")
    options = parser.parse_args()

    options.folder.mkdir(parents=True, exist_ok=True)
    train = download("train.csv", options.source, options.folder)
    test = download("test.csv", options.source, options.folder)

    # The files have the columns `text` and `category`, which qindex recognises.
    index = qindex.build(qindex.read(train), options.system)
    index.save(options.folder / "banking77.h5", overwrite=True)
    print(f"Indexed {len(index):,} questions with {len(index.themes)} intents.")

    evaluation = qindex.evaluate(index, qindex.read(test))
    print(f"Accuracy on {evaluation.calls:,} test questions: {evaluation.exact.accuracy:.1%}")
    print(f"Training questions set aside as copies of test questions: {evaluation.held_out:,}")

    (result,) = index.query([QUESTION])
    print(f"{QUESTION!r} is about {result.label}.")


if __name__ == "__main__":
    main()
