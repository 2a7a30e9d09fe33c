"""Names the module of a DAG file. XComs of the file's own classes hold this name."""

import os
import re
import zlib


def module_name(path: str) -> str:
    stem = re.sub(r"\W", "_", os.path.basename(path)[:-3])
    return f"dag_file_{zlib.crc32(os.fsencode(path)):08x}_{stem}"
