"""Reading a log directory back, for the writer's tests."""

from dfgraph_proto import GraphDef
from dfgraph_writer import summary_iterator


def files(logdir):
    return sorted(logdir.glob("*tfevents*"))


def events(logdir):
    return [event for path in files(logdir) for event in summary_iterator(path)]


def values(logdir):
    return [value for event in events(logdir) for value in event.summary.value]


def scalars(logdir):
    return [(v.tag, e.step, v.simple_value) for e in events(logdir) for v in e.summary.value]


def graphs(logdir):
    return [GraphDef.FromString(event.graph_def) for event in events(logdir) if event.graph_def]
