"""The network, in plain torch: a trunk (Psi), a sampler and a head (Phi)."""
