"""Runs a statement in a new process, which is killed just before a step of its file work.

python -m tests.support.killed STEP STATEMENT
"""

import subprocess
import sys

from preheat import Preheat
from preheat.manage.upkeep import Follow
from tests.support.faults import CRASHED, KILLED, REFUSED, run_with_fault


def is_killed(statement, step):
    outcome = subprocess.run([sys.executable, "-B", "-m", __name__, str(step), statement], check=False).returncode
    assert outcome not in (CRASHED, REFUSED)
    return outcome == KILLED


if __name__ == "__main__":
    names = {"preheat": Preheat(), "Follow": Follow}
    sys.exit(run_with_fault(lambda: exec(sys.argv[2], names), "kill", int(sys.argv[1])))
