"""Run mini-swe-agent, a loop around a shell, on a project whose tests fail.

It lives in an environment of its own, and runs the model's commands with no sandbox. Its prompts
are the ones that it ships for models that answer in plain text.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.projects import clean_environ

MOST_STEPS = 40
TASK = "Some tests fail in `{command}`. Change the source, and not the tests, so that they pass."


def run(program, folder, args, model, base_url, environ):
    """Returns its requests and the tokens that the server billed."""
    with tempfile.TemporaryDirectory() as home:
        record = Path(home, "trajectory.json")
        settings = [
            "mini_textbased.yaml",
            f"model.model_kwargs.api_base={base_url}",
            "model.model_kwargs.timeout=3000",
            "model.cost_tracking=ignore_errors",
            f"agent.step_limit={MOST_STEPS}",
            "environment.timeout=300",
        ]
        command = [program, "--agent-class=default", "--model-class=litellm_textbased"]
        command += [f"--config={each}" for each in settings]
        command += [f"--model=openai/{model}", f"--output={record}"]
        command += ["--task", TASK.format(command=" ".join(["pytest", *args]))]
        env = clean_environ(
            MSWEA_CONFIGURED="true",
            MSWEA_GLOBAL_CONFIG_DIR=home,
            LITELLM_LOCAL_MODEL_COST_MAP="true",
            OPENAI_API_KEY=environ.get("LATS_API_KEY", "none"),
            **environ,
        )
        env["PATH"] = f"{Path(sys.executable).parent}:{env['PATH']}"  # for the same pytest as ours
        subprocess.run(command, cwd=folder, env=env, stdin=subprocess.DEVNULL, check=True)
        messages = json.loads(record.read_text())["messages"]
    answers = [each.get("extra", {}).get("response") for each in messages]
    usages = [answer["usage"] for answer in answers if answer]
    return len(usages), sum(each["prompt_tokens"] + each["completion_tokens"] for each in usages)
