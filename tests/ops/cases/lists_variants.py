from tests.ops.harness import case, floats, ints, strings


class Lists:
    """The raw TensorList ops, for elements of one type and of any shape."""

    def __init__(self, tf, dtype):
        self.ops, self.typed = tf.raw_ops, {"element_dtype": dtype}

    def vague(self, x):
        return self.ops.PlaceholderWithDefault(input=x, shape=[None, None])

    def of(self, x):
        return self.ops.TensorListFromTensor(tensor=x, element_shape=-1)

    def reserve(self, count, shape=-1):
        return self.ops.TensorListReserve(element_shape=shape, num_elements=count, **self.typed)

    def empty(self, most=-1):
        return self.ops.EmptyTensorList(element_shape=-1, max_num_elements=most, **self.typed)

    def set(self, handle, index, item, **options):
        return self.ops.TensorListSetItem(input_handle=handle, index=index, item=item, **options)

    def push(self, handle, item):
        return self.ops.TensorListPushBack(input_handle=handle, tensor=item)

    def read(self, verb, handle, **inputs):
        read = getattr(self.ops, f"TensorList{verb}")
        return read(input_handle=handle, **{"element_shape": -1, **inputs}, **self.typed)

    def length(self, handle):
        return self.ops.TensorListLength(input_handle=handle)


def with_lists(build):
    return lambda tf, x: build(Lists(tf, x.dtype), x)


def versions(lists, x):
    first = lists.of(x)
    second, sibling = lists.set(first, 0, x[2]), lists.set(first, 1, x[0])
    rest, last = lists.read("PopBack", second)
    pushed = lists.push(rest, x[1])
    return last, [lists.read("Stack", each) for each in (pushed, rest, sibling, second, first)]


def unset(lists, x):
    some = lists.set(lists.reserve(3), 1, x)
    return lists.read("Stack", some), lists.read("GetItem", some, index=0), lists.length(some)


def resized(lists, x):
    shorter = lists.ops.TensorListResize(input_handle=lists.of(x), size=1)
    longer = lists.ops.TensorListResize(input_handle=shorter, size=3)
    grown = lists.set(longer, 4, x[1], resize_if_index_out_of_bounds=True)
    return [lists.read("Stack", each) for each in (shorter, longer, grown)]


def scattered(lists, x):
    ops, given = lists.ops, {"tensor": x, "indices": [3, 0, 1]}
    made = [
        ops.TensorListScatter(**given, element_shape=[2]),
        ops.TensorListScatterV2(**given, element_shape=[-1], num_elements=6),
        ops.TensorListScatterIntoExistingList(**given, input_handle=lists.of(2 * x)),
    ]
    return [(lists.read("Gather", each, indices=[3, 2, 0]), lists.length(each)) for each in made]


def split(lists, x):
    pieces = lists.ops.TensorListSplit(tensor=x, element_shape=[-1, 2], lengths=[1, 0, 2])
    return (
        tuple(lists.read("Concat", pieces, element_shape=None)),
        tuple(lists.read("ConcatV2", pieces, leading_dims=[])),
        lists.ops.TensorListElementShape(input_handle=pieces, shape_type="int64"),
    )


def concat_unset(lists, x):
    some = lists.set(lists.reserve(2), 0, x)
    return tuple(lists.read("ConcatV2", some, leading_dims=[3, 1]))


def batches(tf, x):
    lists, outer = Lists(tf, x.dtype), Lists(tf, tf.variant)
    both = outer.read("Stack", outer.push(outer.push(outer.empty(), lists.of(x)), lists.empty()))
    both = tf.raw_ops.TensorListPushBackBatch(input_handles=both, tensor=x[:2])
    both = outer.of(tf.raw_ops.TensorListConcatLists(input_a=both, input_b=both, **lists.typed))
    return [lists.read("Stack", outer.read("GetItem", both, index=index)) for index in (0, 1)]


def optional(tf, x, full=True):
    some, none = tf.raw_ops.OptionalFromValue(components=[x, x * x]), tf.raw_ops.OptionalNone()
    values = tf.raw_ops.OptionalGetValue(
        optional=some if full else none, output_types=[x.dtype] * 2, output_shapes=[[None], None]
    )
    return values, [tf.raw_ops.OptionalHasValue(optional=each) for each in (some, none)]


def failing(name, build):
    return case(name, with_lists(build), floats(3, 2), raises="InvalidArgumentError")


CASES = [
    case("versions", with_lists(versions), floats(3, 2)),
    case("versions_of_strings", with_lists(versions), strings("a", "b", "")),
    case("unset", with_lists(unset), floats(2)),
    case("unset_ints", with_lists(unset), ints()),
    case("resized", with_lists(resized), floats(3, 2)),
    case("scattered", with_lists(scattered), floats(3, 2)),
    case("split", with_lists(split), floats(3, 2)),
    case("concat_unset", with_lists(concat_unset), floats(3, 2)),
    case("batches", batches, ints(3, 2)),
    case("optional", optional, floats(2)),
    case("no_value", lambda tf, x: optional(tf, x, False), ints(2), raises="InvalidArgumentError"),
    failing("get_outside", lambda a, x: a.read("GetItem", a.of(x), index=3)),
    failing("set_outside", lambda a, x: a.length(a.set(a.of(x), 3, x[0]))),
    failing("set_misfit", lambda a, x: a.length(a.set(a.reserve(1, [3, 3]), 0, a.vague(x)))),
    failing("pop_empty", lambda a, x: a.read("PopBack", a.empty())[1]),
    failing("push_full", lambda a, x: a.length(a.push(a.empty(0), x))),
    failing("stack_unknown", lambda a, x: a.read("Stack", a.reserve(2))),
    failing("stack_uneven", lambda a, x: a.read("Stack", a.push(a.of(x), x))),
    failing("stack_count", lambda a, x: a.read("Stack", a.of(x), num_elements=2)),
]
