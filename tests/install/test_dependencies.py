import base64
import io
import json
import shutil
import tarfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from aeval.errors import Unavailable, UsageError
from aeval.install.declarations import DependencyError, declarations
from aeval.install.indexes import Indexes
from aeval.records.contract import Assertion, Case, Contract, Requires
from aeval.records.skill import Bundle, File
from tests.support import runs
from tests.support.trials import CONFINED, EVERY, on, package, wheel

WHEELS = dict(
    [wheel("alpha", script=True), wheel("alpha", "2.0"), wheel("beta"), wheel("gamma"), wheel("pytest")]
)
LOGIN = "Basic " + base64.b64encode(b"ci:index-password").decode()
SCRIPT = '# /// script\r\n# dependencies = [\r\n#   "{}",\r\n# ]\r\n# ///\r\nimport {}; print("ran")\r\n'


@pytest.fixture
def index(trials, tmp_path, monkeypatch):
    """A private index, named with its password in the user's pip.conf. The value is its log of requests."""
    log = []

    def respond(request):
        log.append(request.path)
        name = request.path.strip("/").rpartition("/")[2]
        if request.headers["Authorization"] != LOGIN:
            return 401, "text/plain", b""
        if name in WHEELS:
            return 200, "application/octet-stream", WHEELS[name]
        links = [f'<a href="../../files/{file}">{file}</a>' for file in WHEELS if file.startswith(f"{name}-")]
        return 200 if links else 404, "text/html", "".join(links).encode()

    settings = tmp_path / "home/pip.conf"
    settings.write_text(
        f"[global]\nindex_url = http://ci:index-password@127.0.0.1:{trials.serve(respond)}/simple\n"
    )
    monkeypatch.setenv("PIP_CONFIG_FILE", str(settings))
    monkeypatch.delenv("PIP_NO_INDEX")
    # Only the test's index: the machine's own settings may name more.
    for name in ("PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS", "PIP_CONSTRAINT"):
        monkeypatch.setenv(name, " ")
    return log


@on(EVERY)
def test_all_that_is_declared_comes_from_a_private_index_and_is_shared(trials, index, mode):
    files = {
        "scripts/Requirements.txt": File(b"\xef\xbb\xbf# tools\r\n\r\nalpha==1.0\r\n"),
        "scripts/b.py": File(SCRIPT.format("beta", "beta").encode()),
        "templates/requirements.txt": "for-the-users-project\n",
    }
    contract = Contract(requires=Requires(python=("gamma",)))
    sandbox = trials.open(mode, files, contract=contract)
    assert sandbox.sh("alpha && python -c 'import beta, gamma'").output == "alpha 1.0\n"
    index.clear()
    assert trials.open(mode, files, contract=contract).sh("alpha").output == "alpha 1.0\n"
    assert index == []
    if mode != "none":
        assert sandbox.sh("python -c 'import beta; open(beta.__file__, \"a\")'").exit_code == 1


@on(CONFINED)
def test_an_agent_can_use_the_index_but_not_its_password(trials, index, mode):
    sandbox = trials.open(mode, {"b.py": File(SCRIPT.format("beta", "beta").encode())})
    done = sandbox.sh(
        "uv run -q $CLAUDE_SKILL_DIR/b.py && uv pip install -q gamma && ls $VIRTUAL_ENV/lib/*/*/gamma.py"
    )
    assert (done.exit_code, done.output[:22]) == (0, "ran\n/aeval-trial/venv/")
    assert {(contact.outcome, contact.index) for contact in done.contacts} == {("reached", True)}
    assert "index-password" not in sandbox.sh("env; grep -rh password /aeval-trial").output
    index.clear()
    ask = "exec 3<>/dev/tcp/127.0.0.1/61081; "
    ask += 'printf "%s /${PIP_INDEX_URL#*//*/}%s HTTP/1.0\\r\\n\\r\\n" {} >&3; head -1 <&3'
    for request in ("GET /../api/user", "GET /%2e%2e/api/user", "GET -other", "POST /alpha/"):
        assert "403" in sandbox.sh(ask.replace("{}", request)).output
    assert index == []


def test_a_token_in_an_indexes_address_or_links_stays_outside(trials, index, monkeypatch):
    files = {name.partition("-")[0]: name for name in WHEELS}

    def respond(request):
        path, _, query = request.path.partition("?")
        if not path.startswith("/PathToken123/") or ("/gamma-" in path and query != "a=1&key=QueryToken"):
            return 403, "text/plain", b""
        if (name := path.strip("/").rpartition("/")[2]) in WHEELS:
            return 200, "application/octet-stream", WHEELS[name]
        link = f"/PathToken123/files/{files[name]}" + "?a=1&amp;key=QueryToken" * (name == "gamma")
        return 200, "text/html", f'<title>{path}</title><a href="{link}">{files[name]}</a>'.encode()

    monkeypatch.setenv("PIP_INDEX_URL", f"http://127.0.0.1:{trials.serve(respond)}/PathToken123/simple/")
    show = "import sys, urllib.request as r; print(r.urlopen(sys.argv[1]).read())"
    done = trials.open().sh(
        f"env && uv pip install -v beta gamma && python -c '{show}' ${{PIP_INDEX_URL}}gamma/"
        " && ! grep -rE '(Path|Query)[T]oken' /aeval-trial"
    )

    assert (done.exit_code, "<title>" in done.output) == (0, True), done.output
    assert "PathToken" not in done.output and "QueryToken" not in done.output


@pytest.mark.parametrize(
    "login", ["a:Token/b", "a:9/Token", "Token?b", "a:b@Token#c", "a:b[Token]", "Token℀"]
)
def test_a_login_that_breaks_an_indexes_address_is_refused_unseen(monkeypatch, login):
    monkeypatch.setenv("npm_config_registry", f"http://{login}@127.0.0.1:9/")
    with pytest.raises(UsageError, match="npm's registry") as raised:
        Indexes()
    assert "Token" not in str(raised.value) and not raised.value.__context__


@pytest.mark.parametrize("rest", ["/@scope/", "/org/_packaging/feed@Local/simple"])
def test_an_address_may_have_an_at_sign_or_a_comma_where_those_are_allowed(index, monkeypatch, rest):
    monkeypatch.setenv("UV_INDEX_URL", f"http://a:b@c,d@127.0.0.1:9{rest}")
    assert Indexes().mirrors[0].url == f"http://127.0.0.1:9{rest}".rstrip("/")


def test_a_local_index_and_constraints_bring_no_token(trials, tmp_path, monkeypatch):
    (folder := tmp_path / "home/simple").mkdir()
    (pins := tmp_path / "home/pins.txt").write_text(
        "-i https://IndexToken@example.com\nalpha==1.0 # https://NoteToken\nbeta @ https://PinToken@example.com/b\n"
    )
    monkeypatch.delenv("PIP_NO_INDEX")
    monkeypatch.setenv(
        "PIP_EXTRA_INDEX_URL", f"file://me:LoginToken@localhost{folder}?key=QueryToken#EndToken"
    )
    monkeypatch.setenv("PIP_CONSTRAINT", str(pins))
    output = trials.open().sh(f"env; cat $PIP_CONSTRAINT {pins}").output

    assert f"PIP_EXTRA_INDEX_URL=file://{folder}\n" in output and "alpha==1.0" in output
    assert "Token" not in output


@pytest.mark.slow
@on(EVERY)
def test_pip_installs_into_the_trials_own_interpreter(trials, index, mode):
    done = trials.open(mode).sh("pip install -q alpha==1.0 && which alpha && python -m pip freeze")
    assert done.output == "/aeval-trial/venv/bin/alpha\nalpha==1.0\n"
    assert trials.open(mode).sh("python -c 'import alpha'").exit_code == 1


def test_a_folder_of_wheels_in_the_home_works_with_no_index(trials, tmp_path, monkeypatch):
    (tmp_path / "home/wheels").mkdir()
    for name, data in WHEELS.items():
        (tmp_path / "home/wheels" / name).write_bytes(data)
    monkeypatch.setenv("PIP_FIND_LINKS", "~/wheels")
    case = Case("c", "", (Assertion("a", "pytest", "passes"),))
    with pytest.raises(Unavailable, match="on this machine"):
        trials.install(files={"requirements.txt": "not-in-the-folder\n"})
    files = {"requirements.txt": "-r more/list.txt\n", "more/list.txt": "beta\n"}
    assert trials.open(files=files, case=case).sh("python -c 'import beta, pytest'").exit_code == 0


def test_a_list_may_lead_to_others_in_its_plugin_or_among_included_files(repo, tmp_path):
    repo.write(WHEELS, tmp_path / "wheels")
    lists = {"requirements.txt": "-c constraints.txt\nalpha\n", "constraints.txt": "alpha==1.0\n"}
    own = {
        "requirements.txt": "-r ../../requirements.txt\n",
        "scripts/tally.py": f"import alpha; assert alpha.VERSION == '1.0'\n{runs.SCRIPT}",
    }
    runs.add_skill(repo, name="shipped", files=own).write(
        lists | {".claude-plugin/plugin.json": '{"name": "kit"}'}, "plugin"
    )
    (repo.root / "skills").rename(repo.root / "plugin/skills")
    runs.add_skill(repo.write(lists), name="included", files=own, include=list(lists))
    runs.add_skill(repo, name="alone", files=own)

    done = runs.run_all(repo, env={"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(tmp_path / "wheels")})

    verdicts = {name: each["verdict"] for name, each in done.skills.items() if each["cases"]}
    assert verdicts == {"shipped": "pass", "included": "pass", "alone": "fail"}, done


def test_a_wheel_that_git_lfs_has_yet_to_fetch_is_not_the_skills_fault(trials):
    name, _ = wheel("alpha")
    files = {"requirements.txt": f"./{name}\n", name: "version https://git-lfs.github.com/spec/v1\n"}
    with pytest.raises(Unavailable, match="git lfs pull"):
        trials.install(files=files)


@pytest.mark.parametrize("version", ["1", "file:lib"])
def test_an_npmrc_gives_only_the_settings_that_choose_packages(version):
    kept = ["legacy-peer-deps = true", "force", "omit[]=dev"]
    dropped = [
        "registry=http://127.0.0.1:9/",
        "//127.0.0.1:9/:_authToken=${NPM_TOKEN}",
        "force=${NPM_TOKEN}",
        "script-shell=sh",
        "node-options=--require=./x.js",
    ]
    npmrc = "\r\n".join([*dropped, *kept]) + " ; why"
    files = {"package.json": json.dumps({"dependencies": {"left": version}}), ".npmrc": npmrc}
    [declared] = declarations(package(files), {})
    assert declared.files[declared.entry.replace("package.json", ".npmrc")].text.splitlines() == kept


def test_scripts_that_pin_different_versions_are_not_at_fault(trials, index):
    files = {f"{version}.py": SCRIPT.format(f"alpha=={version}", "alpha") for version in ("1.0", "2.0")}
    assert trials.open(files=files).sh("python $CLAUDE_SKILL_DIR/1.0.py").output == "ran\n"


@pytest.mark.parametrize(
    ("path", "text", "line"),
    [
        ("requirements.txt", "alpha\n\nno_such.thing>=1\n", 3),
        ("requirements.txt", "beta\nalpha==9\n", 2),
        ("a.py", SCRIPT.format("nothing", "x"), 3),
        ("package.json", '{\n"dependencies": }', 2),
    ],
)
def test_a_bad_declaration_is_the_skills_fault_at_its_line(trials, index, path, text, line):
    with pytest.raises(DependencyError) as raised:
        trials.install(files={path: text})
    assert (raised.value.path, raised.value.line) == (f"skills/tool/{path}", line)


def test_a_bad_package_in_the_contract_is_not_the_skills_fault(trials, index):
    with pytest.raises(Unavailable, match=r"contract's `requires`.*nothing"):
        trials.install(contract=Contract(requires=Requires(python=("nothing",))))


@pytest.mark.parametrize("status", [401, pytest.param(503, marks=pytest.mark.slow)])
def test_an_index_that_is_down_or_refuses_us_is_not_the_skills_fault(trials, index, monkeypatch, status):
    port = trials.serve(lambda _: (status, "text/plain", b"")) if status else trials.dead_port()
    monkeypatch.setenv("PIP_INDEX_URL", f"http://127.0.0.1:{port}/simple")
    with pytest.raises(Unavailable, match=f"index at 127.0.0.1:{port} is down"):
        trials.install(files={"requirements.txt": "alpha\n"})


def test_concurrent_runs_install_once(trials, index):
    def install(installer):
        with installer.install(Bundle(package({"requirements.txt": "beta\n"})), Contract(), Case("c", "")):
            pass

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(install, [trials.installer(), trials.installer()] * 2))
    assert index.count("/simple/beta/") == 1


@pytest.mark.parametrize("damage", ["edited", "restored", "unfinished"])
def test_a_layer_that_we_didnt_leave_as_it_is_gets_built_again(trials, index, tmp_path, damage):
    files, cache = {"requirements.txt": "beta\n"}, tmp_path / "cache"
    trials.install(files=files)
    if damage == "edited":
        next(cache.rglob("beta.py")).write_text("print('poisoned')")
    elif damage == "restored":
        shutil.copytree(cache.rename(tmp_path / "archive"), cache)
    else:
        seal = next(cache.rglob("*.seal"))
        seal.unlink()
        seal.with_suffix(".draft").mkdir()
    assert trials.open(files=files).sh("python -c 'import beta; beta.main()'").output == "beta 1.0\n"
    assert index.count("/simple/beta/") == 2


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("npm"), reason="no npm")
@on(EVERY)
def test_node_packages_come_from_a_private_registry(trials, tmp_path, mode):
    def respond(request):
        name = request.path.split("/")[2]
        manifest = {"name": name, "version": "1.0.0"}
        manifest |= {"peerDependencies": {"left": "^2"}} if name == "picky" else {}
        if request.headers["Authorization"] != "Bearer npm-token" or name == "nothing":
            return 404, "application/json", b"{}"
        if request.path.endswith(".tgz"):
            with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as archive:
                for path, text in {
                    "package.json": json.dumps(manifest),
                    "index.js": f"console.log('{name}')",
                }.items():
                    entry = tarfile.TarInfo(f"package/{path}")
                    entry.size = len(text)
                    archive.addfile(entry, io.BytesIO(text.encode()))
            return 200, "application/octet-stream", data.getvalue()
        manifest["dist"] = {"tarball": f"http://127.0.0.1:{port}/npm/{name}/-/{name}-1.0.0.tgz"}
        page = {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": manifest}}
        return 200, "application/json", json.dumps(page).encode()

    port = trials.serve(respond)
    address = f"//127.0.0.1:{port}/npm/"
    (tmp_path / "home/.npmrc").write_text(f"registry=http:{address}\n{address}:_authToken=npm-token\n")
    files = {"package.json": '{"dependencies": {"left": "^1"}}', "a.mjs": "import 'left'; import 'right'"}
    sandbox = trials.open(mode, files, contract=Contract(requires=Requires(node=("right@1",))))
    assert sandbox.sh("node $CLAUDE_SKILL_DIR/a.mjs").output == "left\nright\n"
    assert sandbox.sh("cd $CLAUDE_SKILL_DIR && npm install --silent && node a.mjs").output == "left\nright\n"
    with pytest.raises(DependencyError) as raised:
        trials.install(mode, {"package.json": '{"dependencies": {\n"left": "1",\n"nothing": "1"}}'})
    assert raised.value.line == 3

    at_odds = {"package.json": '{"dependencies": {"left": "1", "picky": "1"}}'}
    with pytest.raises(DependencyError):
        trials.install(mode, at_odds)
    sandbox = trials.open(mode, at_odds | {".npmrc": "legacy-peer-deps=true\nregistry=http://127.0.0.1:9/\n"})
    assert sandbox.sh("node -e 'require(\"picky\")'").output == "picky\n"
    with pytest.raises(Unavailable, match="names a registry"):
        trials.install(mode, at_odds | {".npmrc": "@team:registry=http://127.0.0.1:9/\n"})
