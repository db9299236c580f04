#include "cli/view/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "recording/reader.h"

static bool fail(const char *path, GError **error)
{
    g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(errno),
                "cannot write %s: %s. Name a place that can take it", path, g_strerror(errno));
    return false;
}

static FILE *open_beside(Output *output, mode_t mode)
{
    g_autofree char *folder = g_path_get_dirname(output->path);
    g_autofree char *temporary = g_build_filename(folder, ".plugprof-XXXXXX", NULL);
    const int fd = g_mkstemp_full(temporary, O_WRONLY | O_CLOEXEC, (int)mode);

    if (fd < 0)
        return NULL;
    output->temporary = g_steal_pointer(&temporary);
    return fdopen(fd, "w");
}

static bool is_recording(const char *path)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(RecordingReader) reader = recording_reader_open(path, &error);

    return reader || g_error_matches(error, G_FILE_ERROR, G_FILE_ERROR_NOSYS);
}

static Output *open_output(const char *path, bool write_through, GError **error)
{
    g_autoptr(Output) output = g_new0(Output, 1);
    struct stat status;

    if (strcmp(path, "-") == 0) {
        *output = (Output){ .stream = stdout, .path = g_strdup("standard output") };
        return g_steal_pointer(&output);
    }

    if (g_file_test(path, G_FILE_TEST_IS_REGULAR) && is_recording(path)) {
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_EXIST,
                    "%s is a recording, which this would destroy. Name another file", path);
        return NULL;
    }

    output->path = g_strdup(path);
    if (lstat(path, &status) != 0 || (!write_through && !S_ISREG(status.st_mode)))
        output->stream = open_beside(output, 0666);
    else if (S_ISREG(status.st_mode))
        output->stream = access(path, W_OK) ? NULL : open_beside(output, status.st_mode & 0777);
    else
        output->stream = fopen(path, "we");
    if (!output->stream) {
        fail(path, error);
        return NULL;
    }
    /* Folded stacks can run to hundreds of megabytes, and stdio would write them page by page. */
    (void)setvbuf(output->stream, output->buffer, _IOFBF, sizeof output->buffer);
    return g_steal_pointer(&output);
}

Output *output_open(const char *path, GError **error)
{
    return open_output(path, true, error);
}

Output *output_open_default(const char *path, GError **error)
{
    return open_output(path, false, error);
}

bool output_finish(Output *output, GError **error)
{
    if (fflush(output->stream) != 0 || ferror(output->stream) ||
        (output->temporary && rename(output->temporary, output->path) != 0))
        return fail(output->path, error);
    g_clear_pointer(&output->temporary, g_free);
    return true;
}

void output_free(Output *output)
{
    if (output->stream && output->stream != stdout)
        (void)fclose(output->stream);
    if (output->temporary)
        (void)unlink(output->temporary);
    g_free(output->temporary);
    g_free(output->path);
    g_free(output);
}
