epochs: 60
steps_per_epoch: null    # null: each positive once, or a fixed number of pixels for whole frames
batch_size: 64           # sparse examples per step and device
frames_per_step: 1       # whole frames per step and device
optimizer: adam          # sgd, adam, adamw, adadelta or rmsprop
lr: 0.0001               # null: the optimiser's own default
momentum: 0.9            # for sgd
weight_decay: 0
one_cycle: false         # warm the rate up, then let it fall to zero
penalty: none            # l1 or l2: add that norm of the head's weights to the loss
penalty_weight: 0.0001
focal: 0                 # the focal exponent; 0 is plain cross-entropy
single_view: 0           # the weight of a second loss, on one view alone; for head=pooled
freeze: true             # keep Psi fixed
validation: 0.15         # the last share of the training footage
validation_frames: 30    # the most whole frames on which the threshold is chosen
absorb: 0                # the last share of the epochs, which trains on the validation frames too
accelerator: auto        # cpu or gpu
devices: 1               # per node; more than one process means DDP
num_nodes: 1
precision: auto          # bf16 where the hardware has it, else fp32
workers: 1               # threads that prepare batches
