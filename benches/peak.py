"""Runs a command, then prints its peak resident memory in bytes.

A child's peak starts at its parent's, so this small process stands between the two.
"""

import os
import sys

_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(usage.ru_maxrss * 1024)
sys.exit(os.waitstatus_to_exitcode(status))
