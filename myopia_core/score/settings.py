"""What hosts show about scoring before anything runs."""

REPORT_FILES = ("report.png", "report.html", "report.json", "client.html")
VARIANTS = {
    "ssim": "Wang et al. 2004, 11 x 11 Gaussian window, mean over RGB (scikit-image)",
    "psnr": "dB, over RGB",
    "lpips": "version 0.1 on AlexNet (TorchMetrics)",
    "brisque": "the LIVE lab's model (PIQ); other implementations differ by 10 points or more",
    "fid": "pool features of the 2015 Inception network (PIQ)",
}
