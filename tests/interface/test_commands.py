"""The command line, and the compiled files and cache behind it."""

import hashlib
import json
import math
import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from scipy import special, stats

import corepl
from corepl import files
from corepl.runtime import artifact

import one_pass

COIN = """include "./prior.mc"
external flips : [Bool]
mexpr
let bias = assume (Beta prior prior) in
iter (lam flip. observe flip (Bernoulli bias)) flips;
bias
"""
DATA = ("--data", "flips=[true,true,false]")
PLAIN = ("-m", "is-lw", "--delay", "none")
ONCE = ("-m", "is-lw", "-p", "1")


def log_z(prior):
    return special.betaln(prior + 2, prior + 1) - special.betaln(prior, prior)


def assert_near(answer, prior):
    assert answer["log_z"] == pytest.approx(log_z(prior), abs=0.025)  # four standard errors or more


@pytest.fixture
def coin(write):
    write("prior.mc", "let prior = 2.0")
    return write("coin.mc", COIN)


def process(*arguments, flags=(), **streams):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **streams}
    command = [sys.executable, *flags, "-m", "corepl", *arguments]
    return subprocess.Popen(command, text=True, **streams)


def test_run_in_each_format(cli, coin):
    arguments = ("run", coin, *PLAIN, *DATA, "--seed", 1, "--runs", 3, "-p", "1e4")
    answer = cli(*arguments, "--json").json
    log_zs = [run["log_z"] for run in answer["runs"]]
    assert len(set(log_zs)) == 3
    assert answer["log_z"] == pytest.approx(special.logsumexp(log_zs) - math.log(3))
    assert_near(answer, 2)
    posterior = {"mean": stats.beta.mean(4, 3), "sd": stats.beta.std(4, 3)}
    assert answer["summary"] == {
        "result": pytest.approx(posterior | {"ess": answer["ess"]}, abs=0.005)
    }
    assert cli(*arguments, "--json", "--threads", 1).json["summary"] == answer["summary"]

    table = cli(*arguments).out.splitlines()
    assert float(table[1].split()[2]) == pytest.approx(answer["log_z"], abs=1e-3)
    assert table[-2].split() == ["mean", "sd", "5%", "50%", "95%", "ESS"]

    lines = cli(*arguments, "--format", "cppl").out.splitlines()
    assert [float(line) for line in lines[::10_001]] == pytest.approx(log_zs)
    assert special.logsumexp([float(line.split()[1]) for line in lines[1:10_001]]) == pytest.approx(
        0, abs=1e-9
    )


def test_values_print_as_upstream_does(cli, write):
    value = """(3.0, 1e20, true, 'c', "a\\"b", [1, 2], {a = Some 0.25}, ())"""
    write("m.mc", f'mexpr print "hello"; {value}')
    shown = """(3., 1e+20, true, 'c', "a\\"b", [1, 2], {a = (Some 0.25)}, ())"""
    assert cli("run", "m.mc", *ONCE, "--format", "cppl").out == f"hello0.\n{shown} 0.\n"
    noisy = cli("run", "m.mc", *ONCE, "--json")
    assert (noisy.json["log_z"], noisy.err) == (0, "hello")


def test_text_from_data_cannot_steer_a_terminal(cli, write, monkeypatch):
    write("m.mc", "external name : String mexpr name")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    for form in "table", "cppl":
        outcome = cli("run", "m.mc", *ONCE, "--data", r'name="a\u001bb"', "--format", form)
        assert r"a\x1bb" in outcome.out


def test_a_compiled_file_is_never_run_stale(cli, coin, write):
    run = ("run", *DATA, "--seed", 1, "--json")
    assert cli("compile", coin, *PLAIN) == (0, "", "")
    assert_near(cli(*run).json, 2)
    assert cli(*run, "--delay", "static").status == 2

    write("prior.mc", "let prior = 20.0")
    for outcome in cli(*run, coin, *PLAIN), cli(*run):
        assert_near(outcome.json, 20)
    assert "prior.mc has changed" in outcome.err

    os.remove("prior.mc")
    os.remove(coin)
    assert_near(cli(*run).json, 2)


def test_a_foreign_file_is_rebuilt_and_a_damaged_one_refused(cli, coin):
    cli("compile", coin, *PLAIN)
    os.remove("prior.mc")
    content = Path("out.cpl").read_bytes()
    header = content[len(artifact.SIGNATURE) + 32 :].partition(b"\n")[0]
    for key, reason in (b'"cpu": "', "another CPU"), (b'"compiler": "', "another version"):
        body = header.replace(key, key + b"x") + b"\nnot code"
        Path("other.cpl").write_bytes(artifact.SIGNATURE + hashlib.sha256(body).digest() + body)
        outcome = cli("run", "other.cpl", *DATA, "--seed", 1, "--json")
        assert reason in outcome.err
        assert_near(outcome.json, 2)
    assert corepl.load("other.cpl").image.external_places["flips"].path == coin
    for damaged in content[:-1], content[:-9] + b"\xff" + content[-8:], content[:20], b"":
        Path("out.cpl").write_bytes(damaged)
        outcome = cli("run", *DATA)
        assert (outcome.status, outcome.out) == (1, "")
        assert "compile it again" in outcome.err


def test_a_file_of_the_first_version_is_rebuilt(cli, tmp_path):
    options = dict(method="smc-nested", delay="none", prune="auto", resample="auto", test=False)
    sources = [["coin.mc", COIN], ["prior.mc", "let prior = 2.0"]]
    recipe = dict(sources=sources, options=options, folder=str(tmp_path), main_on_disk=True)
    body = json.dumps({"compiler": "0.1", "recipe": recipe, "image": {}}).encode() + b"\nold code"
    Path("old.cpl").write_bytes(b"\x89corepl 1\r\n" + hashlib.sha256(body).digest() + body)
    outcome = cli("run", "old.cpl", *DATA, "--seed", 1, "--json")
    assert "another version" in outcome.err and outcome.json["method"] == "smc-nested"
    assert_near(outcome.json, 2)


def test_the_cache_spares_the_compiler_and_survives_damage(cli, coin, monkeypatch, tmp_path):
    before = set(Path(os.environ["COREPL_CACHE"]).glob("model-*"))
    arguments = ("run", coin, *PLAIN, *DATA, "--seed", "1", "--json")
    first = cli(*arguments).json
    imports = process(*arguments, flags=["-X", "importtime"]).communicate()[1]
    assert "corepl.results" in imports
    for heavy in "lark", "corepl.compiler", "corepl.frontend", "scipy", "matplotlib":
        assert f" {heavy}\n" not in imports
    for entry in set(Path(os.environ["COREPL_CACHE"]).glob("model-*")) - before:
        if str(tmp_path).encode() in entry.read_bytes():
            entry.write_bytes(entry.read_bytes()[:-100])
    assert cli(*arguments).json["log_z"] == first["log_z"]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["run"], 2, "there is no out.cpl"),
        (["run", "coin.mc", "-p", "0"], 2, "particles must be from 1"),
        (["run", "coin.mc", "--resample-frac", "nan"], 2, "from 0 to 1"),
        (["run", "coin.mc", "--samples", "s.xls"], 2, "must end in .csv"),
        (["run", "coin.mc", "--data", "flips=s.csv", "--samples", "s.csv"], 2, "overwritten"),
        (["run", "coin.mc", "--nonsense"], 2, "unrecognized"),
        (["run", "coin.mc", "--static-delay"], 2, "use --delay static"),
        (["coin.mc"], 2, "corepl run coin.mc"),
        (["compile", "coin.mc", "-o", "coin.mc"], 2, "overwritten"),
        (["compile", "coin.mc", "-o", "prior.mc"], 2, "overwritten"),
        (["compile", "coin.mc", "--emit", "llvm", "-o", "./prior.mc"], 2, "overwritten"),
        (["run", "coin.mc", "--consensus", "prior.mc"], 2, "overwritten"),
        (["run", "coin.mc", "--samples", "s.csv", "--consensus", "s.csv"], 2, "two outputs"),
        (["run", "coin.mc", "--samples", "s" * 300 + ".csv"], 1, "name too long"),
        (["compile", "coin.mc", "-o", "new/"], 1, "it is a folder"),
        (["compare", "coin.mc", "--runs", "1"], 2, "2 or more"),
        (["run", "absent.mc"], 1, "absent.mc: cannot read it"),
        (["run", "coin.mc", "--samples", "no/s.csv"], 1, "there is no folder no"),
        (["check", "prior.mc", "bad.mc"], 1, "bad.mc:1:7: "),
    ],
)
def test_exit_statuses(cli, coin, write, arguments, status, message):
    write("bad.mc", "mexpr lenght [1]")
    outcome = cli(*arguments)
    assert outcome.status == status
    assert message in outcome.err


def test_faults_in_data(cli, coin):
    assert cli("run", coin).err.startswith("coin.mc:2:")
    assert "did you mean 'flips'?" in cli("run", coin, "--data", "flip=[]").err
    assert "absent.csv: cannot read it" in cli("run", coin, "--data", "flips=absent.csv").err


def test_check_runs_tests_only_when_asked(cli, write):
    write("t.mc", "utest 1 + 1 with 3")
    assert cli("check", "t.mc").status == 0
    outcome = cli("check", "t.mc", "--test")
    assert outcome.status == 1
    assert "t.mc:1:" in outcome.err


def test_a_bug_is_reported_without_a_traceback(cli, monkeypatch):
    monkeypatch.delenv("COREPL_DEBUG")
    monkeypatch.setattr("corepl.api.compiling.check", lambda *_, **__: [][0])
    outcome = cli("check", "any.mc")
    assert outcome.status == 1
    assert outcome.err.startswith("corepl: internal error (IndexError")


def test_a_closed_pipe_or_full_disk_loses_no_file(coin):
    arguments = ("run", coin, *PLAIN, *DATA, "--format", "cppl", "--samples", "s.csv")
    closed = process(*arguments)
    closed.stdout.close()
    assert (closed.stderr.read(), closed.wait()) == ("", 141)
    assert len(Path("s.csv").read_text().splitlines()) == 10_001
    if os.path.exists("/dev/full"):
        with open("/dev/full", "w") as device:
            full = process(*arguments, stdout=device)
        assert "No space left" in full.stderr.read()
        assert full.wait() == 1


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_an_output_that_fails_spares_the_others(cli, coin):
    os.symlink("/dev/full", "s.csv")
    outcome = cli("run", coin, *PLAIN, *DATA, "-p", 100, "--samples", "s.csv", "--plot", "p.svg")
    assert (outcome.status, "log Z" in outcome.out) == (1, True)
    assert "s.csv: cannot write it: No space left" in outcome.err
    assert Path("p.svg").read_text().endswith("</svg>\n")


def test_an_output_keeps_its_permissions_and_dev_stdout_is_not_replaced(coin, write):
    os.chmod(write("private.csv", "old"), 0o600)
    files.write_text("private.csv", ["new"])
    assert os.stat("private.csv").st_mode & 0o777 == 0o600
    with open(write("log", "earlier\n"), "a") as log:
        files.write_text(f"/dev/fd/{log.fileno()}", ["later\n"])
    assert Path("log").read_text() == "earlier\nlater\n"


def test_the_cache_notices_a_file_that_hides_the_librarys(write):
    write("m.mc", 'include "phylo/tree.mc" mexpr let leaf = Leaf {name = "", age = 1.0} in 1')
    assert one_pass.compile("m.mc").run(1).samples[0] == 1
    write("phylo/tree.mc", "let other = 1")
    with pytest.raises(corepl.CompileError, match="Leaf"):
        corepl.compile("m.mc")


def test_compare_treats_compiled_files_as_run_does(cli, coin, write):
    cli("compile", coin, *PLAIN)
    write("prior.mc", "let prior = 20.0")
    arguments = ("compare", "out.cpl", "--over", "none", *DATA, "-p", 100)
    assert "prior.mc has changed" in cli(*arguments).err
    assert cli(*arguments, "--delay", "static").status == 2


def test_a_failed_write_keeps_the_old_file(write):
    def pieces():
        yield "half"
        raise OSError(28, "No space left on device")

    with pytest.raises(corepl.CoreplError, match="old.csv: cannot write it: No space left"):
        files.write_text(write("old.csv", "old"), pieces())
    assert (os.listdir(), Path("old.csv").read_text()) == (["old.csv"], "old")


def test_many_runs_share_a_limited_address_space(coin):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))

    limited = process("run", coin, *PLAIN, *DATA, "--runs=100", "--threads=4", preexec_fn=limit)
    assert (limited.communicate()[1], limited.returncode) == ("", 0)


@pytest.mark.parametrize("runs", ["1", "4"])
def test_ctrl_c(write, runs):
    write(
        "endless.mc",
        """mexpr print "started\\n"; flushStdout ();
        recursive let spin = lam x. if x < 2.0 then spin (assume (Uniform 0.0 1.0)) else x
        in spin 0.0""",
    )
    running = process("run", "endless.mc", *ONCE, "--runs", runs)
    try:
        assert running.stdout.readline() == "started\n"
        running.send_signal(signal.SIGINT)
        assert running.communicate(timeout=60)[1] == "interrupted\n"
        assert running.returncode == 130
    finally:
        running.kill()


def test_compare(cli, coin, write):
    write("fair.mc", "external flips : [Bool] mexpr iter (lam f. observe f (Bernoulli 0.5)) flips")
    arguments = ("compare", coin, *DATA, "fair.mc", "--seed", 1, "-p", "100,1000", "-m", "is-lw")
    answer = cli(*arguments, "--json", "--plot", "c.png").json
    names = [f"{name}@{count}" for count in (100, 1000) for name in ("ND", "DD", "SD", "fair")]
    assert list(answer["variants"]) == names
    for variant in answer["variants"]["ND@1000"], answer["variants"]["SD@100"]:
        assert variant["log_z"] == pytest.approx(log_z(2), abs=4 * variant["log_z_se"] + 1e-9)
    factor = answer["bayes_factors"]["fair"]
    wanted = 3 * math.log(0.5) - log_z(2)
    assert factor["log_bayes_factor"] == pytest.approx(wanted, abs=4 * factor["se"] + 1e-9)
    assert answer["warnings"] == []
    assert Path("c.png").read_bytes().startswith(b"\x89PNG")
    table = cli(*arguments).out
    assert "\ncoin ND " in table
    assert f"log Bayes factor, fair against coin: {wanted:.6f} ± 0  (favours fair)" in table
