"""The sandbox on macOS: a profile for `sandbox-exec`. Paths go in as parameters, so none is read as a rule.

macOS has no loopback of its own to give, and the machine's own leads to the room. So a check has no network at all.

The environment of the user's other processes, with its keys, can be read through either `process-info` or a sysctl. So
the first is denied by name, as `(deny default)` is reported not to cover it, and only listed sysctls are allowed.
"""

from collections.abc import Sequence
from pathlib import Path

from ops.client.checker.toolchains import Toolchains

ALWAYS = """
(version 1)
(deny default)
(allow process-fork process-exec)
(deny process-info*)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.") (sysctl-name-prefix "kern.os")
  (sysctl-name-prefix "kern.max") (sysctl-name "kern.argmax") (sysctl-name "kern.hostname") (sysctl-name "kern.version")
  (sysctl-name "kern.usrstack64") (sysctl-name "kern.secure_kernel") (sysctl-name "vm.loadavg")
  (sysctl-name "sysctl.proc_cputype") (sysctl-name "sysctl.proc_translated"))
(allow ipc-posix-sem)
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read-metadata)
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom")
  (subpath "/private/var/db/timezone") (subpath "/private/var/db/dyld") (subpath "/private/var/select"))
(allow file-read* file-write-data (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))
"""
ONLINE = """
(allow system-socket)
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow file-read* (literal "/private/var/run/resolv.conf"))
(allow mach-lookup (global-name "com.apple.trustd.agent") (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration"))
"""


def options(tools: Toolchains, readable: Sequence[Path], writable: Sequence[Path], *, online: bool) -> list[str]:
    """Of two rules that match, the later one counts."""
    rules = [
        *(("allow file-read* file-map-executable", each) for each in tools.readable),
        *(("deny file-read*", each) for each in tools.hidden),
        *(("allow file-read*", each) for each in readable),
        *(
            ("allow file-read* file-write* file-map-executable network-bind network-outbound", each)
            for each in writable
        ),
    ]
    profile = [f'({rule} (subpath (param "P{number}")))' for number, (rule, _) in enumerate(rules)]
    parameters = [word for number, (_, path) in enumerate(rules) for word in ("-D", f"P{number}={path.resolve()}")]
    return ["-p", "\n".join([ALWAYS, ONLINE if online else "", *profile]), *parameters]
