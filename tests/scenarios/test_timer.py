"""The timer sampler: what it sees, and the hosts that it must not harm."""

import json
import os

import pytest

from support.injection import injected
from support.programs import need, need_ptrace, need_timers
from support.running import wait_until

TIMER = ["--sampler", "timer"]


@pytest.fixture(autouse=True)
def timers():
    need_timers()


def burnt(recording, *callers):
    """Milliseconds under burn(). A thread's last tick or two can go unsampled."""
    return recording.folded("cpu").through(*callers, "burn").total / 1e6


def test_timers_work_at_any_speed(denied, specimen, compile):
    """For the guests. Under emulation a loop overshoots its time, so there is no upper bound."""
    plugprof = denied("both")

    split = plugprof.record(specimen("strict_host"), "-w0", specimen("split"),
                            env={"SPLIT_MS": 1000})
    tiny = plugprof.record(compile("timer/stacks.c"), "tiny")
    setting_user = plugprof.record(compile("timer/lives.c"), "setting_user")

    inner = split.folded().chain("plugin_main", "alpha_outer", "alpha_inner")
    assert "by timers" in split.stderr and inner.total > 700
    assert inner.through("alpha_leaf60").total > inner.through("alpha_leaf10").total
    assert burnt(tiny) > 280 and burnt(setting_user, "setting_user") > 140


def test_transfers_are_whole_and_charged_to_their_caller(plugprof, compile, bits):
    recording = plugprof.record(compile("timer/transfers.c", bits=bits), options=TIMER)

    assert recording.folded("cpu").chain("main", "transfer").total > 180e6


@pytest.mark.parametrize("call", ["ppoll", "select", "usleep", "sem_timedwait", "futex"])
def test_timer_stays_out_of_the_kernel_after_a_wait_that_is_not_restarted(plugprof, compile, call,
                                                                          bits):
    cpu = plugprof.record(compile("timer/waits.c", bits=bits), call, options=TIMER).folded("cpu")

    assert cpu.through("before").total > 80e6
    assert cpu.through("after").total < 30e6 and cpu.leaf("[unsampled]").total > 70e6


def test_io_uring_is_not_interrupted(plugprof, compile):
    interrupted = int(plugprof.record(compile("timer/waits.c"), "io_uring", options=TIMER).stdout)

    if interrupted < 0:
        pytest.skip("this kernel has no io_uring with timeouts, or denies it")
    assert interrupted == 0


@pytest.mark.parametrize("kind, ms", [("tiny", 400), ("roomy", 200), ("disabled", 200)])
def test_sample_needs_no_room_on_the_threads_stack(plugprof, compile, kind, ms, bits):
    recording = plugprof.record(compile("timer/stacks.c", bits=bits), kind, options=TIMER)

    assert burnt(recording) == pytest.approx(ms, rel=0.15)


def test_stack_of_160_kb_reaches_its_root(plugprof, compile, bits):
    recording = plugprof.record(compile("timer/stacks.c", bits=bits), "deep", options=TIMER)

    assert burnt(recording, "main", *["deep"] * 41) == pytest.approx(200, rel=0.15)


@pytest.mark.parametrize("kind", ["small", "busy", "local"])
def test_unfit_alternate_stack_is_left_alone_and_named(plugprof, compile, kind, bits):
    recording = plugprof.record(compile("timer/stacks.c", bits=bits), kind, options=TIMER)

    assert burnt(recording) == 0
    assert recording.folded("cpu").leaf("[unsampled]").total > 180e6
    assert "alternate signal stack" in recording.stderr and "--sampler ptrace" in recording.stderr


@pytest.mark.parametrize("kind", ["unmapped", "freed"])
@pytest.mark.parametrize("options", [[], ["--no-heap"]])
def test_alternate_stack_that_is_gone_is_not_used(plugprof, compile, kind, options):
    recording = plugprof.record(compile("timer/stacks.c"), kind, options=TIMER + options)

    assert burnt(recording) == 0


@pytest.mark.parametrize("kind", ["c11", "notified", "cancelling", "setting_user", "forked",
                                  "executed", "traced"])
def test_each_kind_of_thread_and_process_is_sampled(plugprof, compile, kind, bits):
    if kind == "traced":
        need_ptrace()

    recording = plugprof.record(compile("timer/lives.c", bits=bits), kind, options=TIMER)

    assert burnt(recording, kind) == pytest.approx(200, rel=0.15)


def test_thread_has_the_name_that_it_gave_itself(plugprof, compile):
    recording = plugprof.record(compile("timer/lives.c"), "c11", options=TIMER)

    assert recording.folded("cpu", "--thread", "eleven").through("burn").total > 170e6


@pytest.mark.parametrize("how, cause", [("filter", "seccomp filter"), ("exec", "seccomp filter"),
                                        ("signal", "signal 33")])
def test_sampling_ends_where_it_would_kill(plugprof, compile, how, cause, bits):
    recording = plugprof.record(compile("timer/refusing.c", bits=bits), how, options=TIMER)

    cpu = recording.folded("cpu")
    assert cpu.through("before").total > 80e6 and cpu.through("after").total == 0
    assert cause in recording.stderr and "--sampler ptrace" in recording.stderr


def test_sampling_goes_on_under_a_filter_that_allows_it(plugprof, compile):
    recording = plugprof.record(compile("timer/refusing.c"), "lenient", options=TIMER)

    assert recording.folded("cpu").through("after").total > 80e6
    assert recording.blind_spots() == set()


def test_host_without_the_agent_has_no_samples_and_says_why(denied, compile):
    recording = denied("perf").record(compile("timer/stacks.c", "-static"), "deep")

    assert recording.folded().total == 0
    assert "is static" in recording.stderr and "--sampler ptrace" in recording.stderr


def test_child_without_the_agent_is_a_blind_spot(plugprof, compile):
    recording = plugprof.record("sh", "-c", 'env -i "$0" tiny; env -i "$0" tiny',
                                compile("timer/stacks.c"), options=TIMER)

    assert "untimed_code" in recording.blind_spots()
    assert recording.folded("cpu").leaf("[unsampled]").total > 750e6


def test_old_kernel_gets_no_timers(denied, unprivileged):
    as_old = [need("setarch"), "--uname-2.6", denied("perf").program, "record", "-o", "old"]

    fallen_back = unprivileged.shell.run(*as_old, "--", "echo", "ran")
    refused = unprivileged.shell.run(*as_old, *TIMER, "--", "echo", "ran", status=125)

    assert fallen_back.stdout == "ran\n" and "no CPU data" in fallen_back.stderr
    assert not refused.stdout
    for result in fallen_back, refused:
        assert "this is 2.6" in result.stderr and "--sampler ptrace" in result.stderr


def test_report_says_how_often_stacks_were_taken(plugprof, compile):
    recording = plugprof.record(compile("timer/stacks.c"), "deep", options=TIMER + ["-F", 10000])

    run = json.loads(recording.report("--json"))["recordings"][0]
    assert run["sampler"] == "timer" and 1e6 <= run["resolution"] <= 10e6
    assert f"which takes stacks at {1e9 / run['resolution']:.0f} Hz" in recording.report()


def test_running_host_is_sampled_through_its_preloaded_agent(plugprof, shell, specimen):
    host = shell.start(specimen("strict_host"), "-r100000", "-w0", specimen("split"),
                       env={"LD_PRELOAD": plugprof.path("agent"), "SPLIT_MS": 20})
    host.read_line()

    plugprof.run("record", "-p", host.pid, "-d", 1, "--no-heap", *TIMER, "-o", "running")

    samples = plugprof.open("running").folded()
    assert samples.through("alpha_inner").total > 0.8 * samples.total > 0
    assert host.poll() is None


def test_running_host_without_an_agent_is_refused(plugprof, shell):
    result = plugprof.run("record", "-p", shell.start("cat").pid, *TIMER, status=125)

    assert "--inject" in result.stderr and "--sampler ptrace" in result.stderr


def test_slow_computation_is_explained_by_its_samples(plugprof, compile):
    recording = plugprof.record(compile("calls/audio_host.c"),
                                compile("calls/effect.c", shared=True),
                                options=["--calls", "@audio", *TIMER],
                                env={"FAULT": "rebuild_table"})

    assert "rebuild_table" in recording.report("--calls")
    assert recording.folded("slow_time").through("rebuild_table").total > 150e6


def test_running_thread_makes_room_before_its_first_sample(plugprof, shell, compile):
    need_ptrace(of_strangers=True)
    host = shell.start(compile("timer/running_fibers.c", "-Wl,-z,now"))
    host.read_line()

    with injected(plugprof, host.pid, *TIMER) as recording:
        os.write(host.stdin.fileno(), b"\n")
        assert host.read_line() == "ready\n"

    assert burnt(recording) > 100
    host.finish(input="")


@pytest.mark.parametrize("how", ["running", "rotated", "resumed"])
def test_user_time_without_samples_is_a_blind_spot_in_a_part_of_a_run(plugprof, shell, compile, how,
                                                                      tmp_path):
    program = compile("timer/unseen.c")
    if how == "running":
        host = shell.start(program, env={"LD_PRELOAD": plugprof.path("agent")})
        host.read_line()
        recorder = plugprof.start("record", "-p", host.pid, *TIMER, "-o", "run.plugprof")
    else:
        options = ["--rotate", 1000] if how == "rotated" else ["--paused"]
        recorder = plugprof.start("record", *TIMER, *options, "-o", "run.plugprof", "--", program)
        recorder.read_line()
    if how == "resumed":
        plugprof.run("control", recorder.pid, "start")

    def is_said():
        return any("untimed_code" in plugprof.run("report", "--json", path, status=None).stdout
                   for path in tmp_path.glob("run*.plugprof"))

    wait_until(is_said, "the blind spot")


@pytest.mark.parametrize("kind, order, is_sampled", [
    ("prof", "before", False), ("virtual", "after", False), ("prof", "never", True),
    ("real", "before", True)])
def test_handler_of_the_hosts_own_timer_stays_on_its_stack(plugprof, compile, kind, order,
                                                           is_sampled, bits):
    recording = plugprof.record(compile("timer/rivals.c", bits=bits), kind, order, options=TIMER)

    assert burnt(recording) == pytest.approx(300 * is_sampled, rel=0.15)
    assert ("setitimer" in recording.stderr) != is_sampled


@pytest.mark.parametrize("options", [[], ["--no-heap"]])
def test_sampling_outlasts_a_first_thread_that_libc_starts(plugprof, compile, options):
    recording = plugprof.record(compile("timer/lives.c"), "helped", options=TIMER + options)

    assert burnt(recording, "helped") == pytest.approx(200, rel=0.15)
