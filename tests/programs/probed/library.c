/* A library for calls.c, whose constructor runs before dlopen returns. */
static volatile long effect;

void plugin_step(void);
__attribute__((noipa)) void plugin_step(void)
{
    effect = effect + 1;
}

__attribute__((constructor)) static void plugin_start(void)
{
    effect = 1;
}
