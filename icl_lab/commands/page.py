import marimo

app = marimo.App(width="full", app_title="icl-world")

with app.setup:
    import marimo as mo

    from icl_lab.commands import page_parts as parts

    world = parts.original_lab().world
    tasks = list(dict.fromkeys([*world.priors, *world.rules]))


@app.cell
def _():
    # Choosing a preset, resetting or drawing a prompt makes the controls below anew.
    get_preset, set_preset = mo.state(parts.PRESETS["Notes 2.2"])
    get_text, set_text = mo.state(parts.PRESETS["Notes 2.2"].prompt)
    get_priors, set_priors = mo.state(dict(world.priors))

    def choose(preset):
        set_preset(preset)
        set_text(preset.prompt)

    presets = mo.ui.array(
        [
            mo.ui.button(label=name, on_change=lambda _, preset=preset: choose(preset))
            for name, preset in parts.PRESETS.items()
        ]
    )
    reset = mo.ui.button(label="Reset the sliders")
    return get_preset, get_priors, get_text, presets, reset, set_priors, set_text


@app.cell
def _(get_preset, reset, set_priors):
    get_preset(), reset
    set_priors(dict(world.priors))

    def slider(value, stop, on_change=None):
        options = {"show_value": True, "debounce": True, "on_change": on_change}
        return mo.ui.slider(0, max(stop, value), 0.01, value, **options)

    def prior_slider(task):  # each reports by itself, so that no quick move is lost
        def moved(weight):
            set_priors(lambda priors: priors | {task: weight})

        return slider(world.priors.get(task, 0), 0.5, moved)

    prior_sliders = {task: prior_slider(task) for task in tasks}
    noise = slider(world.noise, 0.5)
    demo_noise = slider(get_preset().demo_noise, 1)
    return demo_noise, noise, prior_sliders


@app.cell
def _(get_preset):
    task = mo.ui.dropdown(tasks, get_preset().task if get_preset().task in tasks else tasks[0])
    large = mo.ui.dropdown(list(parts.LARGE_MODELS), get_preset().model)
    return large, task


@app.cell
def _(get_text):
    text = mo.ui.text(get_text(), placeholder="a prompt", full_width=True)
    return (text,)


@app.cell
def _(set_text, task):
    draw = mo.ui.button(
        label=f"Draw from {task.value}",
        on_change=lambda _: set_text(parts.drawn_prompt(task.value)),
    )
    return (draw,)


@app.cell
def _(large):
    models = parts.models(large.value)
    shape = models[large.value].shape
    layer = mo.ui.slider(1, shape.layers, 1, min(2, shape.layers), label="layer", show_value=True)
    head = mo.ui.slider(1, shape.heads, 1, label="head", show_value=True)
    return head, layer, models


@app.cell
def _(get_priors, noise):
    bayes, world_problem = parts.attempt(lambda: parts.bayes_for(get_priors(), noise.value))
    return bayes, world_problem


@app.cell
def _(text):
    prompt, prompt_problem = parts.attempt(lambda: parts.read_prompt(text.value))
    return prompt, prompt_problem


@app.cell
def _(demo_noise, large, task):
    cells, of_models = parts.curve_of_models(task.value, large.value, demo_noise.value)
    return cells, of_models


@app.cell
def _(bayes, cells, of_models, world_problem):
    curve = mo.Html(parts.curve(cells, of_models, bayes) if bayes else world_problem)
    return (curve,)


@app.cell
def _(head, large, layer, models, prompt):
    attention = mo.Html(
        parts.shaded_prompt(models[large.value], prompt, layer.value, head.value) if prompt else ""
    )
    return (attention,)


@app.cell
def _(bayes, models, prompt, prompt_problem, world_problem):
    if bayes and prompt:
        posterior = mo.md(parts.posterior_table(bayes, prompt))
        answers = mo.Html(parts.answer_bars(models, bayes, prompt))
    else:
        posterior, answers = mo.Html(world_problem + prompt_problem), mo.Html("")
    return answers, posterior


@app.cell
def _(noise, prior_sliders, reset):
    def named(name, control):
        return mo.Html(f"<div id='slider-{name}'>{mo.hstack([name, control])}</div>")

    mo.sidebar(
        [
            mo.md("### Bayes's priors"),
            *(named(name, control) for name, control in prior_sliders.items()),
            named("noise", noise),
            reset,
            mo.md("**These move only Bayes.** The models saw the original priors; see below."),
        ],
        width=350,
    )
    return


@app.cell
def _(draw, get_preset, presets, text):
    mo.vstack(
        [
            mo.hstack(
                [mo.md("## icl-world"), *presets], justify="start", align="center", wrap=True
            ),
            mo.Html(f"<div>{parts.escape(get_preset().hint)}</div>"),
            mo.hstack([text, draw], widths=[3, 1], align="center"),
        ]
    )
    return


@app.cell
def _(answers, posterior):
    mo.hstack(
        [
            mo.vstack([mo.md("**Posterior** (notes 2.2)"), posterior]),
            mo.vstack([mo.md("**Answers** (notes 2.1)"), answers]),
        ],
        widths="equal",
        gap=2,
    )
    return


@app.cell
def _(attention, curve, demo_noise, head, large, layer, task):
    mo.hstack(
        [
            mo.vstack(
                [mo.md(f"**Accuracy** on {task}<br>share of wrong labels {demo_noise}"), curve]
            ),
            mo.vstack(
                [mo.md(f"**Where the last token looks** in {large}"), layer, head, attention]
            ),
        ],
        widths="equal",
        gap=2,
    )
    return


@app.cell
def _(bayes):
    mo.md(f"""
    This page never trains. To train the models on the sliders' world, run
    `{parts.retraining_command(bayes.world if bayes else world)}`
    """)
    return


if __name__ == "__main__":
    app.run()
