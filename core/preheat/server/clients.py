"""Settings for other apps, ready to paste."""

import json
import os
import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from preheat.store.settings import Home

# Zed must be given a context length. Preheat itself reports when the real context is full.
_ZED_TOKENS = 128_000
_AGENT = "It works with serving off too. Answers and passages then go to the agent’s model with your chat."


@dataclass(frozen=True)
class Setup:
    client: str
    where: str
    text: str


def setups(home: Home, url: str, key: str, models: Sequence[str]) -> list[Setup]:
    """The settings for each client app. The examples use the first of the models."""
    model = models[0] if models else "NAME OF A CACHE"
    messages = [{"role": "user", "content": "What is this about?"}]
    body = json.dumps({"model": model, "messages": messages}, ensure_ascii=False)
    headers = f"-H 'Authorization: Bearer {key}' \\\n  -H 'Content-Type: application/json'"
    curl = f"curl {url}/chat/completions \\\n  {headers} \\\n  -d {shlex.quote(body)}"
    python = (
        f"from openai import OpenAI\n\nclient = OpenAI(\n    base_url={url!r},\n    api_key={key!r},\n)\n"
        f"reply = client.chat.completions.create(\n    model={model!r},\n    messages={messages!r},\n)\n"
        "print(reply.choices[0].message.content)"
    )
    able = dict.fromkeys(["tools", "images", "parallel_tool_calls", "prompt_cache_key"], False)
    listed = [{"name": name, "max_tokens": _ZED_TOKENS, "capabilities": able} for name in models or [model]]
    zed = {"language_models": {"openai_compatible": {"Preheat": {"api_url": url, "available_models": listed}}}}
    entry = {"name": "Preheat", "provider": "openai", "model": "AUTODETECT", "apiBase": url, "apiKey": key}
    yaml = "models:\n  - " + "\n    ".join(f"{name}: {value}" for name, value in (entry | {"roles": "[chat]"}).items())
    in_docker = url.replace("127.0.0.1", "host.docker.internal")
    typed = {"type": "stdio", **mcp_command(home)}
    return [
        Setup("curl", "Paste this into Terminal.", curl),
        Setup("Python", "It needs the openai package.", python),
        Setup("Zed", "Add this to Zed’s settings.json. Enter the key under Preheat in its LLM providers.", _json(zed)),
        Setup("Continue", "Add this to ~/.continue/config.yaml. It lists every cache.", yaml),
        Setup(
            "Open WebUI",
            f"Add an OpenAI connection under Admin Settings, Connections. From Docker the URL is {in_docker}, "
            "which you also allow as an origin here.",
            f"URL: {url}\nAPI Key: {key}",
        ),
        Setup(
            "Claude Desktop",
            "Add this under Settings, Developer, Edit Config, and restart it. It works with serving off too. "
            "Answers and passages then go to Anthropic with your chat.",
            _json({"mcpServers": {"preheat": mcp_command(home)}}),
        ),
        Setup(
            "Claude Code",
            f"Paste this into Terminal. {_AGENT}",
            shlex.join(
                ["claude", "mcp", "add-json", "--scope", "user", "preheat", json.dumps(typed, ensure_ascii=False)]
            ),
        ),
        Setup("Cursor", f"Add this to ~/.cursor/mcp.json. {_AGENT}", _json({"mcpServers": {"preheat": typed}})),
        Setup(
            "VS Code",
            f"Run “MCP: Open User Configuration”, and add this. {_AGENT}",
            _json({"servers": {"preheat": typed}}),
        ),
        Setup("Codex", f"Add this to ~/.codex/config.toml. {_AGENT}", _codex(mcp_command(home))),
    ]


def mcp_command(home: Home) -> dict[str, Any]:
    """The command that starts the MCP server. Its path is absolute, since an app runs it without a PATH."""
    arguments = ["--cli", "mcp"] if getattr(sys, "frozen", False) else ["-m", "preheat.cli", "mcp"]
    places = {name: os.environ[name] for name in ("HF_HOME", "HF_HUB_CACHE") if name in os.environ}
    return {"command": sys.executable, "args": arguments, "env": {"PREHEAT_HOME": str(home.path), **places}}


def _codex(command: dict[str, Any]) -> str:
    """JSON's strings, and its lists of them, are TOML's too."""

    def table(name: str, values: dict[str, Any]) -> str:
        return "\n".join(
            [f"[{name}]", *(f"{key} = {json.dumps(own, ensure_ascii=False)}" for key, own in values.items())]
        )

    start = {"command": command["command"], "args": command["args"]}
    return f"{table('mcp_servers.preheat', start)}\n\n{table('mcp_servers.preheat.env', command['env'])}"


def _json(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)
