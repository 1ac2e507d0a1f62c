import numpy as np

from tests.converters.tflite.writing import Subgraph, fed, made, op, options
from tests.ops.harness import floats

X = fed(floats(3))


def add(x, y, shape=()):
    return op("ADD", x, y, out=made(x.dtype, shape=shape), how=options("Add"))


def variable():
    return op("VAR_HANDLE", out=made("resource"), how=options("VarHandle", sharedName="total"))


def assign(value):
    return op("ASSIGN_VARIABLE", variable(), value, out=[])


def read():
    return op("READ_VARIABLE", variable(), out=made(shape=(3,)))


def once(*operators):
    how = options("CallOnce", initSubgraphIndex=Subgraph([], first=list(operators)))
    return op("CALL_ONCE", out=[], how=how)


def loop(step, first=lambda x: [], **fields):
    """Return what three steps make of X."""
    i, x = fed(0), fed(X.value, **fields)
    condition = Subgraph([op("LESS", i, 3, out=made("bool"))], [i, x])
    body = Subgraph([add(i, 1), step(x)], [i, x], first(x))
    how = options("While", condSubgraphIndex=condition, bodySubgraphIndex=body)
    return op("WHILE", fed(0), X, out=[made("int32"), made()], how=how)[1]


def branch(is_true):
    x = fed(X.value)
    then, otherwise = (Subgraph([op(kind, x, out=made(shape=(3,)))]) for kind in ("NEG", "EXP"))
    how = options("If", thenSubgraphIndex=then, elseSubgraphIndex=otherwise)
    return op("IF", fed([is_true]), X, out=made(), how=how)


def grow(x):
    longer = made(shape=(6,))
    longer.fields["shapeSignature"] = [-1]
    return op("CONCATENATION", x, x, out=longer, how=options("Concatenation"))


def table():
    how = options("Hashtable", tableId=1, keyDtype=5, valueDtype=4)
    return op("HASHTABLE", out=made("resource", shape=(1,)), how=how)


def composite(x):
    body = Subgraph([op("SIN", x, out=made(shape=(3,)))])
    how = options(
        "StableHLOComposite", name="sine", decompositionSubgraphIndex=body, compositeAttributes=[0]
    )
    return op("STABLEHLO_COMPOSITE", X, how=how)


CASES = {
    "WHILE": loop(lambda x: add(x, x, (3,))),
    "WHILE with a value that grows": loop(grow, shapeSignature=[-1]),
    "IF": [branch(True), branch(False)],
    "variable": Subgraph([read()], first=[once(assign(floats(3))), assign(add(read(), X))]),
    "variable in a loop": Subgraph(
        [loop(lambda x: add(x, read(), (3,)), lambda x: [assign(add(read(), x, (3,)))])],
        first=[once(assign(floats(3, seed=1)))],
    ),
    "hash table": Subgraph(
        [
            op("HASHTABLE_FIND", table(), fed([b"b", b"?"]), np.int64([-1]), out=made("int64")),
            op("HASHTABLE_SIZE", table(), out=made("int64")),
        ],
        first=[once(op("HASHTABLE_IMPORT", table(), [b"a", b"b"], np.int64([5, 6]), out=[]))],
    ),
    "composite": composite(fed(X.value)),
}
