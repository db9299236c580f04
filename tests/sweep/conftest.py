"""The options of `./dev sweep`."""


def pytest_addoption(parser):
    parser.addoption("--repeats", type=int, default=1, metavar="N",
                     help="run each host's stock plugins N times")
    parser.addoption("--check", default="", metavar="OPTIONS",
                     help="more options for `plugprof check`, as in --check=--guard")
