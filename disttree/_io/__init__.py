"""Storage, atomic outputs, the log and progress."""

from disttree._io.atomic import check_file_output, replacing_file
from disttree._io.journal import announce, note, reporting
from disttree._io.progress import Progress, Tick, silent
from disttree._io.storage import Location, is_url
