"""How long the page takes from a slider's move until Bayes's answer and the curve have changed.

python benchmarks/page.py    needs playwright, and chromium on PATH
"""

import re
import shutil
import statistics
import subprocess
import sys
import time

from playwright.sync_api import sync_playwright

SHOWN = "['#bayes-answer', 'img'].map(part => document.querySelector(part)?.outerHTML)"

if __name__ == "__main__":
    command = [sys.executable, "-m", "icl_lab", "explore", "--headless"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            addresses = (a for line in server.stderr or [] for a in re.findall(r"http\S+", line))
            with sync_playwright() as playwright:
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
                page, seconds = browser.new_page(), []
                page.goto(next(addresses))
                page.wait_for_selector("#bayes-answer")
                page.wait_for_selector("img")
                slider = page.locator("#slider-flower").get_by_role("slider")
                for key in ["Home", "End"] * 6:
                    before, began = page.evaluate(SHOWN), time.perf_counter()
                    slider.press(key)
                    changed = f"old => {SHOWN}.every((now, i) => now && now != old[i])"
                    page.wait_for_function(changed, arg=before)
                    seconds.append(time.perf_counter() - began)
                    page.wait_for_timeout(300)
        finally:
            server.terminate()
    print(f"median {statistics.median(seconds):.2f} s, slowest {max(seconds):.2f} s")
