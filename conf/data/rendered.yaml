_target_: mvdet.datasets.rendered.read
cameras: 4
size: [640, 360]
area: [10, 8]
frames: 200
people: 10
seed: 0
