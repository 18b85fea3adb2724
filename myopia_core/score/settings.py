"""What hosts show about scoring before anything runs."""

PACKS = ("buffalo_l", "antelopev2", "buffalo_m", "buffalo_s", "buffalo_sc")  # InsightFace's own; the default first
CHECKING_PACKS = PACKS[:2]  # the second was trained on other data than the one that Protect uses
LICENCE = "InsightFace's models are licensed for non-commercial research only. AuraFace is a free pack in that format."
REPORT_FILES = ("report.png", "report.html", "report.json")
VARIANTS = {
    "ssim": "Wang et al. 2004, 11 x 11 Gaussian window, mean over RGB (scikit-image)",
    "psnr": "dB, over RGB",
    "lpips": "version 0.1 on AlexNet (TorchMetrics)",
    "brisque": "the LIVE lab's model (PIQ); other implementations differ by 10 points or more",
    "fid": "pool features of the 2015 Inception network (PIQ)",
}
