"""The plain definition of `despike`, for one segment of one spectrum."""

import statistics

import numpy as np


def remove_spikes_slowly(x, max_width, threshold):
    result = x.copy()
    last = len(x) - 1
    for width in range(1, max_width + 1):
        for start in range(1, last - width + 1):
            left = start - 1
            right = start + width
            chord = np.linspace(x[left], x[right], width + 2)[1:-1]
            slope = (x[right] - x[left]) / (right - left)
            height = min(x[start:right] - chord)
            outer_steps = [x[left] - x[max(left - 1, 0)], x[min(right + 1, last)] - x[right]]
            noise = statistics.median_high(
                abs(x[j - 1] - 2 * x[j] + x[j + 1]) for j in range(1, last) if abs(j - start) < 16
            ) / (statistics.NormalDist().inv_cdf(0.75) * 6**0.5)
            shoulders = sum(abs(step - slope) for step in outer_steps)
            if height > 2 * shoulders + threshold * noise:
                result[start:right] = chord
    return result
