"""The routes of the set-up page."""

import hashlib
from contextlib import suppress
from typing import Annotated, Any, Literal

import numpy as np
from fastapi import APIRouter, Body, Request, Response
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from mvdet.errors import InputError, about
from mvdet.formats.files import atomic
from mvdet.formats.images import decode_drawing, encode_image
from mvdet.geometry.camera import size_of
from mvdet.runtime.settings import Settings
from mvdet.scene.plan import PlanImage
from mvdet.scene.schema import Placement, Point
from mvdet.service import preview
from mvdet.service.drawing import Drawing, part, put
from mvdet.service.jobs import Jobs
from mvdet.service.runner import Runner
from mvdet.service.store import Conflict, SceneStore

Json = Annotated[Any, Body()]
_UNSCALED = Placement(metres_per_pixel=1, origin=(0, 0))


class _Draft(Settings):
    drawing: Drawing
    upload: str | None = None
    """The digest of a plan that has been uploaded, and not yet saved."""
    sketch: list[Point] = Field(default_factory=list, max_length=10_000)
    revision: str = ""


class _Click(Settings):
    camera: str
    pixel: Point


class SetUp:
    def __init__(self, store: SceneStore, runner: Runner, jobs: Jobs) -> None:
        self._store = store
        self._runner = runner
        self._jobs = jobs
        self._uploads: dict[str, tuple[bytes, PlanImage]] = {}
        """The last one alone: as PNG, and for showing."""
        self.router = router = APIRouter(prefix="/api")
        router.get("/scene")(self.scene)
        router.put("/scene")(self.save)
        router.get("/stills/{view}")(self.still)
        router.get("/plan")(self.plan)
        router.post("/plan")(self.upload)
        router.post("/plan/lay")(self.lay_plan)
        router.post("/preview")(self.preview)
        router.post("/floor")(self.floor)
        router.post("/jobs/{name}")(self.start_job)
        router.delete("/jobs")(self.stop_job)

    def scene(self) -> Any:
        self._store.refresh()
        revision = self._store.revision
        scene = self._store.opened()
        assert scene.reader
        posed = preview.posed_cameras(scene)
        return {
            "name": self._store.path.name,
            "revision": revision,
            "caveat": scene.caveat,
            "is_recorded": not scene.footage.live,
            "cameras": [
                {
                    "name": camera.name,
                    "size": camera.size,
                    "is_calibrated": camera.name in posed,
                    "uncertainty": scene.uncertainty.get(camera.name),
                }
                for camera in scene.site.cameras
            ],
            "drawing": Drawing.of(scene.reader).model_dump(mode="json"),
        }

    def save(self, body: Json) -> Any:
        draft = _Draft.parse(body)
        if self._jobs.running == "calibrate":
            raise Conflict("calibrate is about to rewrite the scene; wait for it, or stop it")
        before = Drawing.of(self._store.reader)
        if strangers := [name for name in draft.drawing.cameras if name not in before.cameras]:
            raise InputError(f"the scene has no camera '{strangers[0]}'")
        if draft.drawing.plan and not self._plan(draft.upload):
            raise InputError("the plan has no picture; load one")
        # Named by its content, so that it can replace no other file.
        image = self._store.path.parent / f"plan-{draft.upload}.png"
        is_new = bool(draft.drawing.plan and draft.upload and not image.exists())

        def change(content: dict[str, Any]) -> None:
            if draft.upload and draft.drawing.plan:
                put(part(content, "plan"), "image", image.name)
            draft.drawing.apply(content, before)

        if is_new:
            with atomic(image) as temporary:
                temporary.write_bytes(self._uploads[str(draft.upload)][0])
        try:
            self._store.save(change, draft.revision)
        except InputError:
            if is_new:
                with suppress(OSError):
                    image.unlink()
            raise
        return self.scene()

    def still(self, view: int) -> Response:
        cameras = self._store.opened().site.cameras
        image = self._runner.stills.get(cameras[view].name) if 0 <= view < len(cameras) else None
        if image is None:
            raise Conflict("that camera has given no picture yet")
        return Response(encode_image(image), media_type="image/jpeg")

    def _plan(self, upload: str | None) -> PlanImage | None:
        if upload is None:
            return self._store.opened().plan
        if upload not in self._uploads:
            raise Conflict("another plan has been loaded since; load this one again")
        return self._uploads[upload][1]

    def plan(self, upload: str | None = None) -> Response:
        if (plan := self._plan(upload)) is None:
            raise Conflict("the scene has no plan")
        return Response(encode_image(plan.image, ".png"), media_type="image/png")

    async def upload(self, request: Request) -> Any:
        return await run_in_threadpool(self._keep_upload, await request.body())

    def _keep_upload(self, data: bytes) -> Any:
        with about("the plan"):
            image = decode_drawing(data)
        png = encode_image(image, ".png")
        digest = hashlib.sha256(png).hexdigest()[:12]
        self._uploads = {digest: (png, PlanImage.of(image, _UNSCALED))}
        return {"upload": digest, "size": size_of(image)}

    def lay_plan(self, body: Json) -> Any:
        drawing = preview.with_plan_laid(self._store.opened(), _Draft.parse(body).drawing)
        return drawing.model_dump(mode="json")

    def preview(self, body: Json) -> Any:
        draft = _Draft.parse(body)
        plan = self._plan(draft.upload)
        sketch = np.reshape(draft.sketch, (-1, 2))
        size = plan.size if plan else None
        return preview.preview(self._store.opened(), draft.drawing, size, sketch)

    def floor(self, body: Json) -> Any:
        click = _Click.parse(body)
        scene = self._store.opened()
        return preview.floor_under(scene, click.camera, np.array(click.pixel)).tolist()

    def start_job(self, name: Literal["calibrate", "adapt"]) -> Any:
        self._jobs.start(name)
        return self._jobs.status

    def stop_job(self) -> Any:
        self._jobs.stop()
        return self._jobs.status
