#include "schema/stack/files.h"

#include <glob.h>
#include <sys/stat.h>

#include "schema/stack/folder.h"

#define CACHE_BUDGET_BYTES (16 << 20) /* for each kind of finding: some thousands of them */
#define ABSENT "absent"
#define PCI_DEVICES "/sys/bus/pci/devices"
#define PCI_VENDOR_NVIDIA "0x10de"
#define PCI_CLASS_DISPLAY "0x03" /* VGA and 3D controllers, not a card's audio or a bridge */

void cache_write(const char *path, const char *text)
{
    g_autofree char *folder = g_path_get_dirname(path);
    g_mkdir_with_parents(folder, S_IRWXU);
    folder_trim(folder, CACHE_BUDGET_BYTES, NULL);
    g_file_set_contents(path, text, -1, NULL);
}

/* The time of the last status change is left out: conda shares files through hard links, and each
 * new link would make a library look replaced. */
char *file_stamp(const char *path)
{
    if (g_str_has_prefix(path, "/proc/")) {
        g_autofree char *text = NULL;
        return g_file_get_contents(path, &text, NULL, NULL)
                   ? g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1)
                   : g_strdup(ABSENT);
    }
    struct stat status;
    if (stat(path, &status) < 0)
        return g_strdup(ABSENT);
    return g_strdup_printf("%ju-%ju-%jd-%jd.%09ld", (uintmax_t)status.st_dev,
                           (uintmax_t)status.st_ino, (intmax_t)status.st_size,
                           (intmax_t)status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

int64_t file_size(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? status.st_size : 0;
}

GStrv folder_glob(const char *folder, const char *pattern)
{
    g_autoptr(GString) escaped = g_string_new(NULL);
    for (const char *c = folder; *c; c++) {
        if (strchr("\\*?[", *c))
            g_string_append_c(escaped, '\\');
        g_string_append_c(escaped, *c);
    }
    g_autofree char *whole = g_build_filename(escaped->str, pattern, NULL);
    glob_t found = {0};
    GStrv paths = glob(whole, 0, NULL, &found) == 0 ? g_strdupv(found.gl_pathv) : g_new0(char *, 1);
    globfree(&found);
    return paths;
}

const char *path_resolved(const char *path, struct arena *arena)
{
    char resolved[PATH_MAX];
    return arena_text(arena, realpath(path, resolved) ? resolved : path);
}

static bool attribute_starts_with(const char *device, const char *attribute, const char *prefix)
{
    g_autofree char *path = g_build_filename(device, attribute, NULL);
    g_autofree char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) && g_str_has_prefix(text, prefix);
}

bool nvidia_hardware_present(void)
{
    /* A sandbox may pass a card through and show no PCI bus. */
    g_auto(GStrv) nodes = folder_glob("/dev", "nvidia[0-9]*");
    if (nodes[0])
        return true;
    g_auto(GStrv) devices = folder_glob(PCI_DEVICES, "*");
    for (char **device = devices; *device; device++) {
        if (attribute_starts_with(*device, "vendor", PCI_VENDOR_NVIDIA) &&
            attribute_starts_with(*device, "class", PCI_CLASS_DISPLAY))
            return true;
    }
    return false;
}
