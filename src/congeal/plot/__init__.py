"""Figures drawn from result records. Each function returns a Matplotlib `Figure`.

Names load on first use, so that a command which draws no figure does not wait for Matplotlib.
"""

from congeal.lazy import exports

__all__, __getattr__, __dir__ = exports(
    __name__,
    {
        "alignment": ("before_and_after", "mean_images", "objective_curve"),
        "linear": (
            "canonical_variates",
            "class_means",
            "component_scores",
            "eigenimages",
            "pixel_covariance",
            "reconstructions",
            "spectrum",
        ),
        "matches": ("explanation",),
        "operators": (
            "fourier_responses",
            "operator_correlations",
            "operator_filters",
            "operator_responses",
            "property_map",
            "quadrature_spectra",
        ),
        "pages": ("page_overlay",),
        "stereo": ("certainty_map", "disparity_map", "filter_pair"),
    },
)
