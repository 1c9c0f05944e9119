"""Has several threads make the first call of a new process at once."""

import json
import sys

from support.environments import run

_PROGRAM = """
import json, threading, time
from concurrent.futures import ThreadPoolExecutor

{imports}

def take_turns(frame, event, argument):
    time.sleep(0.00001)
    return take_turns

def call(number):
    time.sleep(0.003 * number)
    return {expression}

threading.settrace(take_turns)
with ThreadPoolExecutor(6) as pool:
    print(json.dumps(list(pool.map(call, range(6)))))
"""


def first_results(imports, expression):
    """Returns what each thread got. They take turns at every line, so one meets what another has half built."""
    program = _PROGRAM.format(imports=imports, expression=expression)
    return json.loads(run(sys.executable, "-c", program).stdout)
