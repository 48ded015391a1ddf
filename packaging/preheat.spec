# One PyInstaller spec for both systems. packaging/build runs it.
import os
import subprocess
import sys
from pathlib import Path

from PyInstaller.utils.hooks import collect_all, collect_data_files, collect_submodules, copy_metadata
from PySide6.QtGui import QImage, QPainter
from PySide6.QtSvg import QSvgRenderer

from preheat import __version__
from preheat_resources import resource

here, work = Path(SPECPATH), Path(workpath)
sys.path.insert(0, SPECPATH)
from notices import needed

notices = work / "THIRD-PARTY-NOTICES.txt"
notices.write_bytes(subprocess.check_output([sys.executable, here / "notices.py"]))
icon = QImage(1024, 1024, QImage.Format.Format_ARGB32)
icon.fill(0)
with QPainter(icon) as painter:
    QSvgRenderer(str(resource("icons/app.svg"))).render(painter)
assert icon.save(str(work / "Preheat.icns"))

# PyInstaller has no hook for MLX, and mlx-lm and transformers import their models by name.
datas, binaries, hiddenimports = collect_all("mlx")
hiddenimports += collect_submodules("mlx_lm", lambda name: not name.endswith("evaluate"))
hiddenimports += collect_submodules("pygments.lexers") + collect_submodules("chardet") + ["lxml.etree"]
hiddenimports += collect_submodules("preheat.sources.readers")  # Imported by name.
hiddenimports += collect_submodules("uvicorn") + collect_submodules("tzdata")
transformers = Path(needed("transformers")["transformers"].locate_file("transformers"))
for pattern in ("__init__.py", "configuration_*.py", "tokenization_*.py"):
    for file in transformers.glob(f"models/*/{pattern}"):
        hiddenimports.append(f"transformers.models.{file.parent.name}.{file.stem}".removesuffix(".__init__"))
for package in ("preheat_resources", "mlx_lm", "chardet", "tzdata"):
    datas += collect_data_files(package)
datas += collect_data_files("spellchecker", includes=["resources/en.json.gz"])
for name in needed("preheat"):
    datas += copy_metadata(name)
datas += [(str(notices), "."), (str(here.parent / "LICENSE"), ".")]

analysis = Analysis(
    [str(here / "launch.py")],
    binaries=binaries,
    datas=datas,
    hiddenimports=hiddenimports,
    excludes=["tkinter", "readline", "torch", "matplotlib", "pytest", "setuptools"],
    # The model picker reads mlx-lm's files to learn which architectures it has.
    module_collection_mode={"mlx_lm": "py"},
)
program = EXE(
    PYZ(analysis.pure),
    analysis.scripts,
    exclude_binaries=True,
    name="Preheat",
    console=False,
    codesign_identity=os.environ.get("PREHEAT_SIGNING_IDENTITY") or None,
    entitlements_file=str(here / "entitlements.plist"),
)
folder = COLLECT(program, analysis.binaries, analysis.datas, name="Preheat")

if sys.platform == "darwin":
    BUNDLE(
        folder,
        name="Preheat.app",
        icon=str(work / "Preheat.icns"),
        bundle_identifier="app.preheat.Preheat",
        version=__version__,
        info_plist={
            "LSMinimumSystemVersion": os.environ["MACOSX_DEPLOYMENT_TARGET"],
            "LSApplicationCategoryType": "public.app-category.productivity",
            "NSHighResolutionCapable": True,
            "NSPrincipalClass": "NSApplication",
            "UTExportedTypeDeclarations": [
                {
                    "UTTypeIdentifier": "app.preheat.archive",
                    "UTTypeDescription": "Preheat archive",
                    "UTTypeConformsTo": ["public.data"],
                    "UTTypeTagSpecification": {"public.filename-extension": ["preheat"]},
                }
            ],
            # It opens its archives, and takes any other drop on its Dock icon without becoming the default app.
            "CFBundleDocumentTypes": [
                {
                    "CFBundleTypeName": "Preheat archive",
                    "CFBundleTypeRole": "Viewer",
                    "LSHandlerRank": "Owner",
                    "LSItemContentTypes": ["app.preheat.archive"],
                },
                {
                    "CFBundleTypeName": "Document or folder",
                    "CFBundleTypeRole": "Viewer",
                    "LSHandlerRank": "Alternate",
                    "LSItemContentTypes": ["public.data", "public.folder"],
                },
            ],
        },
    )
