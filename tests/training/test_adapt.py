from pathlib import Path

from helpers import (
    metrics,
    mvdet,
    rows,
    save_scene,
    write_box_files,
)

from mvdet.formats.positions import read_positions


def test_adapt_learns_from_fusion_and_never_opens_the_labels(world, site, checkpoint):
    Path("labels.csv").write_text("not to be read")
    scene = save_scene(site.content() | {"labels": "labels.csv"})
    quick = (
        f"init={checkpoint}",
        "model.person_height=44",
        "trainer.epochs=1",
        "trainer.steps_per_epoch=20",
        "trainer.lr=1e-4",
    )
    mvdet(
        "adapt",
        f"data.path={scene}",
        f"detector.files={write_box_files(world, Path('boxes'), range(80))}",
        "frames=30",
        *quick,
        "out=out",
    )
    labels = read_positions(Path("out/model_labels.csv"))
    assert len(labels) == 30 and max(labels) < 80
    assert {row["source"] for row in rows("out/model_labels.csv")} == {"model-labelled"}
    assert metrics("out")["agreement_moda"] > 75 and metrics("out")["agreement_frames"] == 3
