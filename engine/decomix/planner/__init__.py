"""From a spec to a job graph, and from the graph to stored results."""
