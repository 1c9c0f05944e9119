"""`skillwheel folders`: the conversations' working folders, and deleting them."""

import click

from skillwheel._cli.console import echo
from skillwheel._folders.disk import LOCATION_VARIABLE, Disk, conversation_key
from skillwheel._folders.store import STORE_VARIABLE


@click.command()
@click.argument("conversation", required=False)
@click.option("--user", metavar="ID", help="The user_id that the conversation's runs had.")
@click.option("--unused-for", type=click.FloatRange(0), metavar="DAYS", help="Only those unused for this long.")
@click.option("--delete", is_flag=True, help="Delete them. This needs a CONVERSATION or --unused-for.")
@click.option("--location", type=click.Path(file_okay=False), help=f"As `folders=` or {LOCATION_VARIABLE} gives it.")
@click.option("--store", metavar="URL", help=f"As `store=` or {STORE_VARIABLE} gives it.")
def folders(
    conversation: str | None,
    user: str | None,
    unused_for: float | None,
    delete: bool,
    location: str | None,
    store: str | None,
) -> None:
    """List the working folders of all conversations, or of the one with this id."""
    if conversation is None and (user is not None or (delete and unused_for is None)):
        raise click.UsageError("Name a CONVERSATION, or give --unused-for without --user.")
    disk, seconds = Disk.at(location, store), (unused_for or 0) * 24 * 3600
    places = {key: str(disk.root / "files" / key) for key in disk.unused(seconds)}
    if disk.store:  # A copy that is idle here may be in use on another replica.
        stored = set(disk.store.unused(0))
        places = {key: place for key, place in places.items() if key not in stored}
        places |= {key: f"{str(disk.url).rstrip('/')}/conversations/{key}" for key in disk.store.unused(seconds)}
    keys = [key for key in places if conversation is None or key == conversation_key(conversation, user)]
    for key in sorted(keys):
        if delete:
            disk.delete(key)
        echo(f"Deleted {places[key]}" if delete else places[key])
    if not keys:
        echo(f"There is no such folder in {disk.url or disk.root}.", err=True)
