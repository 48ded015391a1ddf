"""The commands that go on serving other programs until they are stopped."""

import json
import signal
import sys
import threading
from datetime import datetime
from typing import Annotated

import typer

from preheat.cli.display import HumanDisplay, JsonDisplay, inert
from preheat.cli.terminal import STOP_SIGNALS
from preheat.errors import PreheatError
from preheat.store.settings import Home


def serve(
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="0 takes a free one. Usually 8471.")] = None,
    allow_origin: Annotated[
        list[str] | None, typer.Option(metavar="ORIGIN", help="Let a web page there call it. May be repeated.")
    ] = None,
    new_key: Annotated[bool, typer.Option("--new-key", help="Replace the key first.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print errors and requests as JSON lines too.")] = False,
) -> None:
    """Offer each cache and collection as a model to OpenAI clients on this computer. Prints the url and the key."""
    from preheat.manage.keeper import Keeper
    from preheat.server import access
    from preheat.server.access import AccessLogEntry
    from preheat.server.running import Server, make_scheduler, warm_up

    def tell(visit: AccessLogEntry) -> None:
        words = (f"{datetime.fromtimestamp(visit.time):%H:%M:%S}", visit.client, visit.subject, visit.outcome)
        print(json.dumps(vars(visit)) if as_json else inert(" · ".join(filter(None, words))), file=sys.stderr)

    home = Home()
    scheduler = make_scheduler(home)
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: scheduler.close())
    try:
        origins = tuple(map(access.origin_of, allow_origin or ()))
        server = Server(scheduler, home.settings().port if port is None else port, origins=origins, on_access=tell)
        key = access.make_key(home, anew=new_key)
    except PreheatError as error:
        (JsonDisplay() if as_json else HumanDisplay()).error(error)
        raise typer.Exit(1) from None
    print(json.dumps({"url": server.url, "key": key}), flush=True)
    keeper = Keeper(scheduler)
    try:
        warm_up()
        scheduler.serve()
    finally:
        keeper.close()
        server.close()


def mcp(
    patience: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="After this, ask tells the agent to call again.")
    ] = 50,
    as_json: Annotated[bool, typer.Option("--json", hidden=True)] = False,
) -> None:
    """Give an agent the tools list_caches, ask and search, over MCP on standard input and output."""
    from preheat.server.mcp.tools import Tools
    from preheat.server.running import make_scheduler

    scheduler = make_scheduler(Home())
    tools = Tools(scheduler, patience)

    def talk() -> None:
        try:
            tools.server.run()
        finally:
            scheduler.close()

    # Nothing is ever unsaved, and the thread that reads standard input cannot be interrupted.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=talk, name="preheat-mcp").start()
    scheduler.serve()
