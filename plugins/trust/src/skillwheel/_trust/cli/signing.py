"""`skillwheel sign` and `verify`."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from skillwheel import SkillError, SkillRegistry
from skillwheel.plugin import console, reads_skills

if TYPE_CHECKING:
    from skillwheel._trust.signatures import SignatureGuard

PASSWORD_VARIABLE = "SKILLWHEEL_KEY_PASSWORD"


@click.command()
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True))
@click.option("--key", metavar="FILE", help=f"A private key. If it is encrypted, set {PASSWORD_VARIABLE}.")
@click.option("--certificate", "certificates", multiple=True, metavar="FILE", help="The key's, then its issuers'.")
@click.option("--keyless", is_flag=True, help="Sign as a sigstore identity, which goes into a public log.")
def sign(paths: tuple[str, ...], key: str | None, certificates: tuple[str, ...], keyless: bool) -> None:
    """Sign skill folders, or wheels in place, in the OpenSSF OMS format."""
    from skillwheel import signing

    if keyless == bool(key):
        raise click.UsageError("Give --key, or else --keyless.")
    password = os.environ.get(PASSWORD_VARIABLE)
    for path in paths:
        for written in signing.sign(path, key=key, password=password, certificates=certificates, keyless=keyless):
            console.echo(f"Wrote {written}")


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(exists=True))
@click.option("--key", "keys", multiple=True, metavar="FILE", help="Trust this public key.")
@click.option("--certificate", "certificates", multiple=True, metavar="FILE", help="Trust this authority.")
@click.option("--subject", help="With --certificate, trust only the signer of this name.")
@click.option("--identity", "identities", multiple=True, help="Trust this sigstore identity. Needs --issuer.")
@click.option("--issuer", metavar="URL", help="Who vouches for the identity.")
@click.option("--trust-root", metavar="FILE", help="With --identity, sigstore's trusted_root.json.")
@console.json_option
@reads_skills
def verify(registry: SkillRegistry, paths: tuple[str, ...], as_json: bool, **trust: Any) -> None:
    """Check the signatures of skill folders and wheels, or with no PATHS of every skill that is found.

    Exits with 1 if one is unsigned, changed, or signed by another.
    """
    guard, results = _guard(**trust), []
    for name, check in console.progress(list(_checks(guard, paths, registry)), "Verifying"):
        try:
            results.append({"name": name, "signer": check(), "refused": None})
        except SkillError as error:
            results.append({"name": name, "signer": None, "refused": str(error)})
    skipped = [] if paths else console.echo_skipped(registry)
    if not results:
        raise SkillError("There are no skills to verify. Name a folder or a wheel.")
    if as_json:
        console.echo_json(results)
    else:
        for result in results:
            line = "REFUSED  {name}: {refused}" if result["refused"] else "ok       {name}: signed by {signer}"
            console.echo(line.format(**result))
    if skipped or any(result["refused"] for result in results):
        raise click.exceptions.Exit(1)


def _guard(
    keys: tuple[str, ...],
    certificates: tuple[str, ...],
    subject: str | None,
    identities: tuple[str, ...],
    issuer: str | None,
    trust_root: str | None,
) -> SignatureGuard:
    from skillwheel._trust.signatures import SignatureGuard
    from skillwheel._trust.signers import Certificate, Identity, PublicKey

    if not (keys or certificates or identities):
        raise click.UsageError("Say whom to trust, with --key, --certificate, or --identity and --issuer.")
    if (subject is not None and not certificates) or ((issuer or trust_root) and not identities):
        raise click.UsageError("--subject goes with --certificate, and --issuer and --trust-root with --identity.")
    return SignatureGuard(
        [
            *map(PublicKey, keys),
            *(Certificate(path, subject=subject) for path in certificates),
            *(Identity(identity, issuer or "", trust_root=trust_root) for identity in identities),
        ]
    )


def _checks(
    guard: SignatureGuard, paths: tuple[str, ...], registry: SkillRegistry
) -> Iterator[tuple[str, Callable[[], str]]]:
    from skillwheel._trust.guard import Inspection
    from skillwheel._trust.sealing import signable

    inspection = Inspection()
    for target in (target for path in paths for target in signable(path)):
        yield str(target), partial(guard.verify_path, target, inspection)
    if not paths:
        yield from ((name, partial(guard.verify_skill, skill, inspection)) for name, skill in registry.items())
