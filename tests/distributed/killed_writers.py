"""Change copies of an index, killing the writer one step later in each, until one finishes."""

import os
import shutil
import signal
import sys
from itertools import count
from pathlib import Path

import qindex
from qindex.sample import sample_calls

STEPS = {"open", "os.mkdir", "os.remove", "os.rename", "os.rmdir"}


def replace_a_call(path):
    qindex.load(path).add([*sample_calls(1), *sample_calls(2, seed=1)], replace=True)


def build_again(path):
    qindex.build_sharded(sample_calls(3, seed=1), path, shard_calls=2, overwrite=True)


def die_at(step, folder):
    taken = count()

    def hook(event, arguments):
        is_reading = event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR)
        is_step = event in STEPS and not is_reading and str(folder) in str(arguments[0])
        if is_step and next(taken) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(hook)


def main(original, copies):
    for change in (replace_a_call, build_again):
        # Run whole first, which also loads the kernels once for every child.
        change(shutil.copytree(original, copies / change.__name__ / "whole") / "calls.h5")
        for step in count():
            folder = shutil.copytree(original, copies / change.__name__ / str(step))
            if not (child := os.fork()):
                die_at(step, folder)
                change(folder / "calls.h5")
                os._exit(0)
            if not os.WIFSIGNALED(os.waitpid(child, 0)[1]):
                break


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
