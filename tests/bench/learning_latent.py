"""Learning through latent predicates, at default settings, on the three published tasks.

python -m tests.bench.learning_latent [communities] [groups] [trust] [faces]
"""

import sys
import time

import numpy as np

import pslpy
from tests.bench import learning_data as data
from tests.bench.harness import OUT, ROOT, print_table

METHODS = ["none", "default", "paired_dual(refine=0)", "em", "primal", "bilevel"]
GREY_LEVELS = 255


def communities():
    """Each of the ten folds has a network of its own, so the spread covers the generator too."""
    rules, networks = data.model("communities"), [data.Network(fold) for fold in range(10)]
    oracle = np.array([network.oracle(fold) for fold, network in enumerate(networks)])
    rows = []
    for method in METHODS:
        found = []
        for fold, network in enumerate(networks):
            training, test = network.split(fold)
            result = data.fitted(rules, training, method).infer(test)
            scores = result.metrics["Contacts"]
            found.append((scores["auroc"], scores["auprc"], network.recovered(result)))
        auroc, auprc, recovered = np.transpose(found)
        rows.append(
            {
                "learner": method,
                "AUROC": data.spread(auroc),
                "below the oracle": data.spread(oracle - auroc),
                "at worst": f"{max(oracle - auroc):.3f}",
                "AuPR": data.spread(auprc),
                "users in their group": data.spread(recovered),
            }
        )
    print(f"The oracle's AUROC is {data.spread(oracle)}.\n")
    print_table(rows)


def groups():
    """The default learner on the same model, with more groups to find."""
    text, rows = (ROOT / "models/communities/communities.psl").read_text("utf-8"), []
    for count in (3, 4):
        rules, gaps, recovered = pslpy.parse(text.replace("{a, b}", f"1..{count}")), [], []
        for fold in range(4):
            network = data.Network(fold, groups=count)
            training, test = network.split(fold)
            result = rules.learn(training).infer(test)
            gaps.append(network.oracle(fold) - result.metrics["Contacts"]["auroc"])
            recovered.append(network.recovered(result))
        cells = {"below the oracle": gaps, "users in their group": recovered}
        rows.append({"groups": count} | {name: data.spread(cell) for name, cell in cells.items()})
    print_table(rows)


def trust():
    rules, rows = data.model("trust"), []
    splits = [data.epinions(fold, mean=False) for fold in range(8)]
    for method in METHODS:
        found = [data.fitted(rules, a, method).infer(b).metrics["Trusts"] for a, b in splits]
        auprc = [scores["negative_auprc"] for scores in found]
        rows.append(
            {
                "learner": method,
                "distrust AuPR": data.spread(auprc),
                "range": f"{min(auprc):.2f}–{max(auprc):.2f}",
                "AUROC": data.spread([scores["auroc"] for scores in found]),
            }
        )
    print_table(rows)


def faces():
    rules, rows = data.model("faces"), []
    for run in range(3):
        training, test = data.faces(run)
        began = time.perf_counter()
        learned = data.fitted(rules, training, "default")
        seconds, result = time.perf_counter() - began, learned.infer(test)
        known, truth = (
            d["Bright.truth"].value.to_numpy().reshape(50, -1) for d in (training, test)
        )
        plain = np.square(truth - known.mean(axis=0)).mean()
        rows.append(
            {
                "draw of training faces": run,
                "weights": f"{sum(len(learned.table(rule)) for rule in range(14)):,}",
                "MSE": f"{result.metrics['Bright']['mse'] * GREY_LEVELS**2:,.0f}",
                "MSE of the mean face": f"{plain * GREY_LEVELS**2:,.0f}",
                "iterations": learned.learning.iterations,
                "seconds to learn": f"{seconds:.0f}",
            }
        )
    print_table(rows)
    draw(result["Bright"], OUT / "faces.png")


def draw(bright, path):
    """Every fifth test face, above its completion."""
    from matplotlib.image import imsave

    true = data.face_images(64)[-50:]
    completed = true.copy()
    completed[bright["Image"].astype(int), 2048 + bright["Lower"].astype(int)] = bright["value"]
    sheet = np.block([list(images[::5].reshape(-1, 64, 64)) for images in (true, completed)])
    path.parent.mkdir(exist_ok=True)
    imsave(path, np.kron(sheet, np.ones((2, 2))), cmap="gray", vmin=0, vmax=1)
    print(f"The completed faces are in {path}.\n", file=sys.stderr)


if __name__ == "__main__":
    data.chosen_parts([communities, groups, trust, faces])
