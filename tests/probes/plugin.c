int plugin_triple(int value);
void plugin_call(void (*function)(void));

static volatile int touched;

__attribute__((noinline)) int plugin_triple(int value)
{
    touched++;
    return 3 * value;
}

void plugin_call(void (*function)(void))
{
    function();
    touched++;
}

__attribute__((constructor)) static void begin(void)
{
    touched = plugin_triple(touched);
}
