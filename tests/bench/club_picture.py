"""Draws the README's picture: python -m tests.bench.club_picture"""

import matplotlib.pyplot as plt
import networkx as nx

import pslpy
from tests.bench.harness import ROOT

LEADERS = {0: 0.0, 33: 1.0}


def main():
    frame = pslpy.load(ROOT / "models" / "karate" / "karate.psl").infer()["Faction"]
    officer = frame[frame.Side == "officer"]
    values = dict(zip(officer.Member.astype(int), officer.value, strict=True)) | LEADERS
    club = nx.Graph(nx.karate_club_graph().edges)
    layout = nx.kamada_kawai_layout(club)
    # Turned so that the leaders lie left and right.
    turn = complex(*(layout[33] - layout[0]))
    turned = {member: complex(*place) / turn for member, place in layout.items()}
    places = {member: (place.real, place.imag) for member, place in turned.items()}

    plt.rcParams |= {"svg.hashsalt": "club", "svg.fonttype": "none", "font.family": "sans-serif"}
    figure, axes = plt.subplots(figsize=(7, 2.4), layout="constrained")
    nx.draw_networkx_edges(club, places, ax=axes, edge_color="0.8")
    members = nx.draw_networkx_nodes(
        club,
        places,
        ax=axes,
        node_color=[values[member] for member in club],
        node_size=[330 if member in LEADERS else 110 for member in club],
        linewidths=[2 if member in LEADERS else 0.5 for member in club],
        edgecolors="0.2",
        cmap="RdBu",
    )
    figure.colorbar(members, label="Faction(M, officer)", ticks=[0, 0.5, 1], shrink=0.8)
    axes.set_axis_off()
    figure.savefig(ROOT / "docs" / "plots" / "club.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
