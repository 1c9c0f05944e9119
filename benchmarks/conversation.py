"""What skills add to the prompt over forty turns, how good a first shortlist is, and how often `autoload` is right.

    python benchmarks/conversation.py SKILLS_FOLDER NO_SKILL_FILE [--peers PYTHON]

SKILLS_FOLDER is laid out as for `routing.py`. Each line of NO_SKILL_FILE has a `query` that needs no skill. PYTHON is
an interpreter that has the three peers, such as the one that `peers.py --work` keeps.
"""

import argparse
import gzip
import json
import os
import random
import re
import subprocess
import tempfile
from itertools import pairwise
from pathlib import Path
from statistics import mean

from pydantic_ai import Agent

from skillwheel import Skill, SkillsCapability, discover
from skillwheel.testing import ScriptedModel

TURNS = 40
OTHER_LANGUAGES = Path(__file__).with_name("other_languages.jsonl")
FOLLOW_UPS = """\
Make it shorter.
Thanks, that looks good.
Can you explain the second point?
Try again with a friendlier tone.
What would you do differently?
Put that in a table, please.
No, I meant the other one.
Give me three more examples.
Is there anything I should watch out for?
Now summarise it for my manager.
Why did you choose that?
Go ahead.
Could you fix the typo in the first line?
How long will that take?
Translate it into French.
Add a title and a date.
That did not work. I get an error.
Show me the whole thing once more.""".splitlines()


def rows(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as lines:
        return list(map(json.loads, lines))


def talk(agent, prompts):
    """Returns, for each turn, the text of the request that is neither the user's nor the model's, and all of it."""
    history, added, whole = [], [], []
    for prompt in prompts:
        model = ScriptedModel()
        history = agent.run_sync(prompt, model=model, message_history=history).all_messages()
        messages, info = model.requests[0]
        contents = [part.content for message in messages for part in message.parts]
        texts = [getattr(item, "content", item) for c in contents for item in ([c] if isinstance(c, str) else c)]
        whole.append("".join([info.instructions or "", *texts]))
        added.append(len(whole[-1]) - sum(map(len, prompts[: len(whole)])) - len("done") * (len(whole) - 1))
    return added, whole


def library(skills, count, queries):
    wanted = {name for query in queries for name in query["gold"]}
    others = random.Random(count).sample(sorted(skills.keys() - wanted), count - len(wanted))
    return [skills[name] for name in (*wanted, *others)]


def schema_characters(agent):
    agent.run_sync("Hello.", model=(model := ScriptedModel()))
    tools = model.requests[0][1].function_tools
    return sum(len(json.dumps([tool.name, tool.description, tool.parameters_json_schema])) for tool in tools)


def peer_characters(python, skills):
    """A peer sends its whole menu with each request, so its cost at turn forty is that of its first request."""
    with tempfile.TemporaryDirectory() as folder:
        for skill in skills:
            Path(folder, skill.name).mkdir(exist_ok=True)
            description = json.dumps(skill.description[:1024], ensure_ascii=False)
            header = f"name: {json.dumps(skill.name)}\ndescription: {description}"
            Path(folder, skill.name, "SKILL.md").write_text(f"---\n{header}\n---\n\nBody.\n", "utf-8")
        for framework in ("haiku.skills", "pydantic-ai-skills", "pydantic-ai-harness"):
            job = {"framework": framework, "measure": "start", "folders": [folder], "path": [], "prompts": ["Hello."]}
            command = [python, Path(__file__).with_name("peers_worker.py")]
            done = subprocess.run(command, input=json.dumps(job).encode(), capture_output=True, check=True)
            yield f"{json.loads(done.stdout)['characters']:,}"


def long_conversations(skills, queries, peers):
    print("| Skills | Four topics: turn 40 | most | rewrites | Forty topics: turn 40 | most | rewrites |", end=" ")
    print("Four topics with tool schemas, as for the peers | Peers |")
    for count in (100, 1000, len(skills)):
        results = []
        for seed in range(3):
            topics = random.Random(seed).sample(queries, TURNS)
            chosen = library(skills, count, topics)
            agent = Agent(capabilities=[SkillsCapability(skills=chosen, entry_points=False)])
            follow_ups = iter(random.Random(seed).sample(FOLLOW_UPS * 2, TURNS - 4))
            four = [next(follow_ups) if turn % 10 else topics[turn]["query"] for turn in range(TURNS)]
            results.append([])
            for prompts in (four, [topic["query"] for topic in topics]):
                added, whole = talk(agent, prompts)
                results[-1] += [added[-1], max(added), sum(not b.startswith(a) for a, b in pairwise(whole))]
        worst = [f"{max(column):,}" for column in zip(*results, strict=True)]
        worst.append(f"{max(result[0] for result in results) + schema_characters(agent):,}")
        print(f"| {count:,} | {' | '.join([*worst, *(peer_characters(peers, chosen) if peers else ())])} |", flush=True)


def first_shortlists(registry, skills, queries):
    agent = Agent(capabilities=[SkillsCapability(registry)])
    menu = len(talk(agent, ["?"])[1][0])
    for source in sorted({query["source"].split(":")[0] for query in queries}):
        sizes, hits = [], []
        for query in (query for query in queries if query["source"].startswith(source)):
            (added,), (whole,) = talk(agent, [query["query"]])
            names = set(
                re.findall(r"[\w-]+", " ".join(re.findall(r"(?:^|>)(?:- [\w-]+|By name: .*)", whole, re.MULTILINE)))
            )
            sizes.append(added - menu)
            hits.append(any(skills[name].name in names for name in query["gold"]))
        print(f"First shortlist, {source}: {mean(sizes):,.0f} characters, right skill named in {mean(hits):.1%}")


def autoload(registry, skills, queries, no_skill):
    agent = Agent(capabilities=[SkillsCapability(registry, autoload=True)])

    def loaded(query):
        return re.findall(r"Instructions of the skill `(.+?)`", talk(agent, [query["query"]])[1][0])[:1]

    for label, half in (("even rows", slice(0, None, 2)), ("odd rows", slice(1, None, 2)), ("all", slice(None))):
        fired = [name in {skills[g].name for g in query["gold"]} for query in queries[half] for name in loaded(query)]
        unwanted = mean(bool(loaded(query)) for query in no_skill[half])
        share = len(fired) / len(queries[half])
        print(f"Autoload, {label}: fires for {share:.1%}, right in {mean(fired):.1%}; with no need, {unwanted:.1%}")


def other_languages(registry):
    """The prompts are model-written. One with `terms` names a product, which a right skill has in its description."""
    agent, prompts = Agent(capabilities=[SkillsCapability(registry, autoload=True)]), rows(OTHER_LANGUAGES)
    for label, held_out in (("chosen on", False), ("held out", True)):
        chance, found, loaded = [], [], []
        for prompt in (prompt for prompt in prompts if prompt["held_out"] == held_out):
            (whole,) = talk(agent, [prompt["query"]])[1]
            listed = " ".join(re.findall(r"(?:^|>)((?:- [\w-]+|By name: )[^<\n]*)", whole, re.MULTILINE)).lower()
            loaded.append("Instructions of the skill" in whole)
            if prompt["terms"]:
                found.append(any(term in listed for term in prompt["terms"]))
            else:
                chance.append(bool(listed))
        print(f"Other languages, {label}: a shortlist for {sum(chance)} of {len(chance)} with no product;", end=" ")
        print(f"the product is listed for {sum(found)} of {len(found)}; {sum(loaded)} of {len(loaded)} load a skill")


if __name__ == "__main__":
    os.environ["PYDANTIC_AI_NO_BANNER"] = "1"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("no_skill", type=Path)
    parser.add_argument("--peers")
    options = parser.parse_args()
    every = {r["name"]: Skill(r["name"], r["description"], r["body"]) for r in rows(options.folder / "skills.jsonl.gz")}
    asked = rows(options.folder / "queries.jsonl")
    by_authors = [query for query in asked if query["source"].startswith("author")]
    long_conversations(every, by_authors, options.peers)
    whole_registry = discover(skills=every.values(), entry_points=False)
    first_shortlists(whole_registry, every, asked)
    autoload(whole_registry, every, by_authors, rows(options.no_skill))
    other_languages(whole_registry)
