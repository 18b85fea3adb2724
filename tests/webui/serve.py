"""The extension's entry point and its tab, served as a WebUI would, over the `modules` beside this: serve.py PORT"""

import runpy
import sys

import gradio as gr
import modules

runpy.run_module("scripts.myopia_host")
[[(tab, _, _)]] = (make() for make in modules.tabs)
with gr.Blocks(analytics_enabled=False) as page:  # a WebUI builds each tab first, and then renders it into its page
    tab.render()
page.queue(64).launch(server_name="127.0.0.1", server_port=int(sys.argv[1]))
