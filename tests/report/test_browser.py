import json
import shutil
import subprocess
from pathlib import Path

import pytest

from aeval import store
from aeval.aice.feed import record_run
from tests.support.repos import PROJECT
from tests.support.results import case, corrected_skill, invoke, result, skill

TOOLS = PROJECT / ".tools" / "gitlab"
CHROMIUM = shutil.which("chromium")
MARKUP = (
    "</pre></style><script>console.log(1)</script><img src=x onerror=console.log(2)>`<a href=y>`" + "w" * 200
)


@pytest.mark.slow
@pytest.mark.skipif(not (CHROMIUM and TOOLS.is_dir()), reason="run .ci/install-gitlab")
def test_the_page_is_readable_inert_and_self_contained_in_light_and_dark(tmp_path):
    folder = tmp_path / ".aeval"
    broken = corrected_skill(folder, MARKUP)
    drawing = (
        '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"><script>console.log(3)</script></svg>'
    )
    (folder / broken.cases[0].trials[0].folder / "outputs" / '"><b>.svg').write_text(drawing)
    for name, image in (("plain.pgm", b"P2 # mask\n3 1 1\n0 1 0"), ("raw.ppm", b"P6\n2 1\n255\nabcdef")):
        (folder / broken.cases[0].trials[0].folder / "outputs" / name).write_bytes(image)
        (folder / broken.cases[0].trials[0].folder / "outputs" / f"cut-{name}").write_bytes(image[:-2])
    sound = skill(path="skills/sound", cases=[case(str(number)) for number in range(12)])
    for model in ("openai/a", "openai/b"):
        assert record_run(result(broken, sound, runtime="builtin", model=model), tmp_path) == []
    store.save(result(broken, sound), folder)
    assert invoke(tmp_path, "report", "--out", "alone")[0] == 0

    page = (tmp_path / "alone" / "report.html").as_uri()
    command = ["node", Path(__file__).with_name("browse.mjs"), TOOLS, CHROMIUM, page]
    seen = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=120).stdout)
    assert seen["light"]["background"] > 0.8 and seen["dark"]["background"] < 0.1
    for view in seen.values():
        assert (view["events"], view["active"], view["overflows"]) == ([], 0, False)
        assert view["contrast"] >= 4.5
        assert view["images"] == [9, 1, 3, 2]
        assert view["marks"] == ["the skill failed here", "correction: edit", "passes", "fails"]
        assert view["hiddenAtFirst"] and view["cases"] == 13
        assert view["trends"].count(True) == 2
        assert "<script>console.log(1)</script>" in view["text"]
