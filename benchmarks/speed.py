"""Time decomix beside its peers and its last release, which is in the interpreter DECOMIX_RELEASED_PYTHON."""

import sys
from functools import partial

import speed_calls as calls
import speed_processes as processes
from harness import all_met, run_topics, topic_parser
from pages import rewrite

TOPICS = {
    "deconvolve": processes.deconvolve_rows,
    "analyze": processes.analyze_rows,
    "figures": processes.figure_rows,
    "plexes": processes.plex_rows,
    "enrichment": calls.enrichment_rows,
    "overhead": calls.overhead_rows,
    "agreement": partial(processes.thread_rows, "agreement.yaml", 1.5, 4),
    "tumours": partial(processes.thread_rows, "tumours.yaml", 1.8, 1),
    "analyze-routes": processes.one_analysis_rows,
    "routes": processes.route_rows,
    "methods": calls.method_rows,
}
IN_THE_DOCS = ("routes", "methods")
HEADER = "| Work | decomix | Peer | The peer takes | Ratio |\n|---|--:|---|--:|--:|"

if __name__ == "__main__":
    parser = topic_parser(TOPICS, __doc__)
    parser.add_argument("--write", action="store_true", help="put `routes` and `methods` in docs/science/speed.md")
    arguments = parser.parse_args()
    measured = run_topics(TOPICS, arguments.topics or (list(IN_THE_DOCS) if arguments.write else []))
    for topic in IN_THE_DOCS:
        if arguments.write and (rows := measured.get(topic)):
            lines = (f"| {' | '.join(row.cells())} |" for row in rows)
            rewrite("science/speed.md", {topic: "\n".join([HEADER, *lines])})
    sys.exit(not all_met(measured))
