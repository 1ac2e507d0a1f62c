"""A pytest plugin for `make floors`: click 8.1's test runner captures streams as later ones do."""

from functools import partial, partialmethod

from click import testing

testing.CliRunner.__init__ = partialmethod(testing.CliRunner.__init__, mix_stderr=False)
testing.Result.output = property(lambda result: result.stdout + result.stderr)
testing._NamedTextIOWrapper = partial(testing._NamedTextIOWrapper, write_through=True)
