"""Packs built files under the paths that they have in an install."""

def _prefix(context):
    archive = context.actions.declare_file(context.label.name + ".tar")
    inputs, commands = [], ["set -e", "root=$(mktemp -d)"]
    for target, folder in context.attr.files.items():
        for file in target.files.to_list():
            inputs.append(file)
            mode = "755" if ".so" in file.basename else "644"
            commands.append("install -D -m {} {} $root/{}/{}".format(mode, file.path, folder, file.basename))
    for link, target in context.attr.links.items():
        commands.append("ln -s {} $root/{}".format(target, link))
    commands += ["tar -cf {} -C $root $(ls $root)".format(archive.path), "rm -r $root"]
    context.actions.run_shell(inputs = inputs, outputs = [archive], command = "\n".join(commands))
    return [DefaultInfo(files = depset([archive]))]

prefix = rule(
    implementation = _prefix,
    attrs = {
        "files": attr.label_keyed_string_dict(allow_files = True, doc = "The folder of each target's files."),
        "links": attr.string_dict(doc = "Symbolic links, and where they point."),
    },
)
