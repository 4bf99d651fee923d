import msgspec

from aeval import store
from aeval.records.result import TrialResult
from aeval.records.transcript import Step, Transcript
from tests.support.results import case, corrected_skill, invoke, result, skill


def show(folder, *arguments):
    return invoke(folder, "show", "--result", folder, *arguments)


def test_a_trial_is_told_in_order_and_its_text_stays_text(tmp_path):
    corrected = corrected_skill(tmp_path, text="\x1b[2Jtool.py\x07")
    corrected.suggestions[0].cases = ["basic"]
    corrected.cases[0].trials[0].assertions[0].evidence = "The grader's reason."
    store.save(result(corrected, skill(path="skills/sound")), tmp_path)
    code, output = show(tmp_path)
    assert code == 0 and not {"\x1b", "\x07"} & set(output) and "skills/sound" not in output
    expected = [
        "FAIL  skills/tool/basic",
        "2  $ python tool.py",
        "exit 2, the skill failed here",
        "4  edit file",
        "(edit, necessary, proven)",
        "Replay: Without the edit (fails)",
        "FAIL  out.txt exists (in the end: pass)",
        "The grader's reason.",
        "mask.png (70 bytes)",
        "LV1",
    ]
    places = [output.index(each) for each in expected]
    assert places == sorted(places)


def test_a_case_is_named_by_its_id_its_skill_or_both(tmp_path):
    skills = [skill(path=f"skills/{name}", cases=[case("basic"), case(f"own-{name}")]) for name in "ab"]
    store.save(result(*skills), tmp_path)
    shown = {"basic": 2, "own-a": 1, "a": 2, "./skills/b/": 2, "b/basic": 1, "skills/a/basic": 1}
    assert {name: show(tmp_path, name)[1].count("PASS  skills/") for name in shown} == shown
    assert "Every case passed" in show(tmp_path)[1] and "skills/b/own-b" in show(tmp_path)[1]
    code, output = show(tmp_path, "basci")
    assert code == 2 and "Did you mean `basic`?" in output
    store.save(result(skill(cases=[])), tmp_path)
    assert show(tmp_path)[0] == 2


def test_the_trial_that_failed_is_shown_and_only_full_shows_all_of_it(tmp_path):
    printed = "".join(f"line {number}\n" for number in range(100))
    steps = [Step(number=n, tool="run_command", command=f"step-{n};", output=printed) for n in range(1, 201)]
    (tmp_path / "trials/2").mkdir(parents=True)
    (tmp_path / "trials/2/transcript.json").write_bytes(
        msgspec.json.encode(Transcript(prompt="", steps=steps))
    )
    flaky = case(verdict="fail")
    flaky.trials = [
        TrialResult(number=1, verdict="pass", final_verdict="pass", folder="../outside"),
        TrialResult(number=2, verdict="fail", final_verdict="fail", folder="trials/2"),
    ]
    store.save(result(skill(cases=[flaky])), tmp_path)
    short, full = show(tmp_path)[1], show(tmp_path, "--full")[1]
    assert "Trial 2 of 2" in short and "line 99" in short and "80 steps left out" in short
    assert "line 50" not in short and full.count("line 50") == 200
    assert "can't be read" in show(tmp_path, "--trial", "1")[1]
    assert "no trial 3" in show(tmp_path, "--trial", "3")[1]
