"""The metrics that run a model, one input at a time."""

import numpy as np
import torch
from scipy import sparse
from scipy.sparse.linalg import spsolve


def filled_in(image, holes):
    height, width = holes.shape
    near = [sparse.diags([1.0, 1.0], [-1, 1], (n, n)) for n in (height, width)]
    sides = sparse.kron(near[0], sparse.eye(width)) + sparse.kron(sparse.eye(height), near[1])
    weights = (sides / 6 + sparse.kron(*near) / 12).tocsr()
    system, unknown = (sparse.diags(weights @ np.ones(holes.size)) - weights).tocsr(), holes.ravel()
    planes = image.reshape(len(image), -1).astype(float)
    wanted = -system[unknown][:, ~unknown] @ planes[:, ~unknown].T
    planes[:, unknown] = spsolve(system[unknown][:, unknown].tocsc(), wanted).T
    return planes.reshape(image.shape)


@torch.no_grad()
def judged(model, image, heatmap, target):
    """Each metric by name, for a map of the input's size within [0, 1]. ROAD has no noise."""

    def probability(x):
        return model(torch.as_tensor(x).float()[None]).double().softmax(1)[0, target].item()

    def among(pixels):
        return np.isin(np.arange(count), pixels).reshape(heatmap.shape)

    count = heatmap.size
    order = sorted(range(count), key=lambda pixel: -heatmap.flat[pixel])
    changed = [*range(0, count, -(-count // 20)), count]
    shares = np.array(changed) / count
    removed = [round(share * count) for share in (0.2, 0.4, 0.6, 0.8)]
    least, most = (
        np.mean([probability(filled_in(image, among(pixels[:n]))) for n in removed])
        for pixels in (order[::-1], order)
    )
    intact = probability(image)
    return {
        "deletion": np.trapezoid([probability(image * among(order[n:])) for n in changed], shares),
        "insertion": np.trapezoid([probability(image * among(order[:n])) for n in changed], shares),
        "road": (least - most) / 2,
        "average-drop": max(0, intact - probability(image * heatmap)) / intact,
    }
