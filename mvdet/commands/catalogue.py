"""The commands: what each does, and where its function and its settings are."""

import pkgutil
from typing import Any, NamedTuple


class Command(NamedTuple):
    job: str
    function_at: str
    settings_at: str
    examples: tuple[str, ...]
    sweeps: bool = False
    """Whether it takes -m."""

    def function(self) -> Any:
        return pkgutil.resolve_name(f"mvdet.{self.function_at}")

    def settings(self) -> Any:
        """Its subclass of `CommandSettings`."""
        return pkgutil.resolve_name(f"mvdet.{self.settings_at}")


COMMANDS = {
    "demo": Command(
        "Render a scene, train on it, score the model on new people, and draw what it finds.",
        "training.demo:demo",
        "training.settings:DemoSettings",
        ("", "data.cameras=6 data.people=20 out=my-demo"),
    ),
    "check": Command(
        "Verify a rig: draw its calibration, and compare the cameras. Exits 1 unless it passes.",
        "calibration.check:check",
        "calibration.settings:CheckSettings",
        ("data.path=scene.yaml", "data.path=scene.yaml people=false"),
    ),
    "calibrate": Command(
        "Find or mend the cameras' lenses, poses and clocks, from the people who walk by.",
        "calibration.calibrate:calibrate",
        "calibration.settings:CalibrateSettings",
        (
            "data.path=scene.yaml out=calibrated",
            "data.path=scene.yaml start=1000 stop=9000 detector.files=boxes",
            "points=north.csv frames=north.mp4",
            "points=north.csv intrinsics=camera_info.yaml",
        ),
    ),
    "adapt": Command(
        "Train the fast model on footage with no labels: fusion labels it, and the model learns.",
        "training.adapt:adapt",
        "training.settings:AdaptSettings",
        (
            "data.path=scene.yaml",
            "data.path=scene.yaml frames=400 start=1000 stop=90000",
            "data.path=scene.yaml init=other_site.ckpt",
        ),
    ),
    "detect": Command(
        "Find people in footage, or in live streams.",
        "pipeline.detect:detect",
        "pipeline.settings:DetectSettings",
        (
            "checkpoint=model.ckpt data.path=scene.yaml track=true video=true",
            "method=fusion data.path=scene.yaml start=0 stop=500 step=5",
            "method=fusion data.path=scene.yaml refine=semantic refine.masks=background",
            "checkpoint=model.ckpt data.path=scene.yaml out=run resume=true",
            "checkpoint=model.ckpt data.path=scene.yaml shards=16 hydra/launcher=joblib",
        ),
    ),
    "serve": Command(
        "Set a site up in the browser, and count for months: a live map, history, MQTT, metrics.",
        "service.serve:serve",
        "service.settings:ServeSettings",
        (
            "data.path=scene.yaml",
            "data.path=scene.yaml checkpoint=model.ckpt port=8000 mqtt=mqtt://broker keep_days=30",
        ),
    ),
    "train": Command(
        "Train on labelled data, then test. By default: DeepMCD, on Caltech and EPFL-RLC.",
        "training.train:train",
        "training.settings:TrainSettings",
        (
            "mono.data.path=CALTECH data.path=EPFL_RLC",
            "experiment=deepmcd_demo",
            "-m model.depth=11,15,20,23 sampling.positive_ratio=0.5,0.33,0.25",
            "experiment=terrace data.path=DIR",
            "experiment=scene data.path=scene.yaml init=model.ckpt",
        ),
        sweeps=True,
    ),
    "evaluate": Command(
        "Score a method on a test split, or score a file of detections.",
        "training.evaluate:evaluate",
        "pipeline.settings:EvaluateSettings",
        (
            "checkpoint=model.ckpt data=terrace data.path=DIR track=true",
            "-m checkpoint=model.ckpt data=terrace data.path=DIR threshold=0.3,0.4,0.5",
            "detections=detections.csv labels=labels.csv",
            "detections=test.txt data=wildtrack data.path=DIR",
            "data=caltech data.path=DIR detections=DIR/res/ACF++",
        ),
        sweeps=True,
    ),
    "study": Command(
        "DeepMCD's studies of a trained model, each as a table and a plot.",
        "training.deepmcd.study:study",
        "training.settings:StudySettings",
        (
            "study=views checkpoint=model.ckpt data=epfl_rlc",
            "study=folds checkpoint=fast.ckpt data=pets model=fast",
        ),
    ),
    "export": Command(
        "Write the fast model and a rig's geometry as one ONNX file.",
        "pipeline.export:export",
        "pipeline.settings:ExportSettings",
        ("checkpoint=model.ckpt data.path=scene.yaml",),
    ),
}
